"""The direction networks. Importing one loads PyTorch."""
