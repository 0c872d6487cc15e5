-- So that a change which millions of pages share reaches the most crawled of them without reading the rest.
CREATE INDEX targets_crawled ON targets (crawls) WHERE crawls > 0;
