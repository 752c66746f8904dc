"""Caps, the ledger, and the allowances that pay for loops."""
