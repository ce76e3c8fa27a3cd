"""The bundled `.kb` files."""
