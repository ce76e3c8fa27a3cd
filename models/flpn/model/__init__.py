"""The networks that ground the knowledge base, and the closed form that starts them."""
