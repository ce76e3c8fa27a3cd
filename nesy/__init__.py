"""Write knowledge as logic in `.kb` files, and get a fast, exact PyTorch loss."""
