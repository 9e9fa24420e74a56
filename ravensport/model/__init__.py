"""What the product is about, as plain values and rules. Nothing here touches a network or a database."""
