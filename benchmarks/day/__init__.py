"""A simulated day: truepage's own decisions and store, with a made-up clock, origin, renderer and crawlers."""
