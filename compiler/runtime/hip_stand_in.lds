{ global: hip*; local: *; };
