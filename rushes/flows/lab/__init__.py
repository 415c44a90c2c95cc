"""The lab: a flow that encodes sources under several profiles, and the report that compares them."""
