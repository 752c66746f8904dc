"""What all pages share: their door, paging, navigation and template tags."""
