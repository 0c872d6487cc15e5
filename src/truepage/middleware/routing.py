"""Which requests go to truepage. The recipes in deploy/ hold the same two lists, and a test compares them."""

import re

_SEARCH = (
    "googlebot google-inspectiontool googleother storebot-google adsbot-google mediapartners-google bingbot "
    "bingpreview slurp duckduckbot yandexbot baiduspider applebot seznambot qwantbot petalbot yeti/"
)
_AI = (
    "gptbot oai-searchbot chatgpt-user claudebot claude-searchbot claude-user perplexitybot perplexity-user "
    "amazonbot bytespider ccbot cohere-ai diffbot duckassistbot meta-externalagent meta-externalfetcher "
    "mistralai-user youbot"
)
_PREVIEWS = (
    "facebookexternalhit twitterbot linkedinbot pinterestbot slackbot discordbot telegrambot whatsapp/ redditbot "
    "skypeuripreview embedly iframely vkshare"
)
_AUDITS = "ahrefsbot ahrefssiteaudit semrushbot rogerbot screaming.frog"
_FILES = (
    "avi avif bmp css csv dmg doc docx eot exe gif gz ico iso jpeg jpg js json m4a m4v map mjs mov mp3 mp4 mpeg ogg "
    "otf pdf png ppt pptx rar rss svg tar tif tiff ttf txt wasm wav webm webmanifest webp woff woff2 xls xlsx xml zip"
)

CRAWLERS = "|".join(" ".join([_SEARCH, _AI, _PREVIEWS, _AUDITS]).split())
NOT_PAGES = rf"^/\.well-known/|\.({'|'.join(_FILES.split())})$"

_CRAWLER = re.compile(CRAWLERS, re.IGNORECASE)
_NOT_A_PAGE = re.compile(NOT_PAGES, re.IGNORECASE)


def wanted(method: str, path: str, agent: str, *, from_truepage: bool) -> bool:
    """`path` is decoded, and has no query."""
    return (
        method in ("GET", "HEAD")
        and not from_truepage
        and bool(_CRAWLER.search(agent))
        and not _NOT_A_PAGE.search(path)
    )
