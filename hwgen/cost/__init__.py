"""What a core costs, by synthesis, by place and route, or by estimate."""
