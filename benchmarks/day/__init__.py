"""A simulated day: truepage's own loops, decisions and store, with a made-up clock, shop, browser and crawlers."""
