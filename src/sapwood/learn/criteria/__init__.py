"""The splitting criteria: one module each, behind the contract in `contract.py`."""
