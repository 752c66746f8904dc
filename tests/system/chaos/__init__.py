"""The chaos run: `driver` does the harm, and each workload feeds the instance and judges what became of its work."""
