"""Talks to the site's own servers, outside the browser, and masks the secrets that they may echo."""
