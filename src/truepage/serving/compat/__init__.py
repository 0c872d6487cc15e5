"""Reads the requests and management calls that clients of Prerender.io, prerender and Rendertron send."""
