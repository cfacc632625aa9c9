"""The grower that takes every criterion and setting. The faster `greedy` engine takes some."""
