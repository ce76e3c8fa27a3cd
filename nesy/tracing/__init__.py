"""A theory inside `torch.compile`. Dynamo traces only the networks, and AOTAutograd the plan."""
