"""Notices when many good pages of a site break at once, and keeps their copies until the site has healed."""
