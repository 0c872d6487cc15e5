"""Lists the crawlers. `make docs` writes the recipes in deploy/ and docs/reference/crawlers.md from this list.

A name is plain lower-case text that may stand anywhere in a user agent. It must not occur in the user agent of an
app's own browser, which is why some end in a slash or a version.
"""


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split(", "))


CRAWLER_NAMES = {
    "Search engines": _names(
        "googlebot, google-inspectiontool, googleother, storebot-google, google-read-aloud, "
        "google-structured-data-testing-tool, bingbot, bingpreview, msnbot, slurp, duckduckbot, yandexbot, "
        "yandexmobilebot, yandex.com/bots, baiduspider, applebot, seznambot, qwantbot, qwantify, petalbot, yeti/, "
        "naverbot, daum/, coccocbot, mojeekbot, bravebot, kagibot, amazonproductdiscovery, "
        "amazonsellerinitiatedlisting"
    ),
    "Advertising": _names(
        "adsbot-google, mediapartners-google, adidxbot, meta-externalads, facebookcatalog, oai-adsbot"
    ),
    "AI": _names(
        "gptbot, oai-searchbot, chatgpt-user, claudebot, claude-searchbot, claude-user, claude-web, anthropic-ai, "
        "perplexitybot, perplexity-user, perplexityuser, google-agent, google-cloudvertexbot, google-notebooklm, "
        "google-extended, gemini-deep-research, amazonbot, amzn-searchbot, amzn-user, azureai-searchbot, "
        "meta-externalagent, meta-externalfetcher, meta-webindexer, facebookbot, mistralai-user, mistralai-index, "
        "bytespider, tiktokspider, ccbot, cohere-ai, cohere-training-data-crawler, deepseekbot, diffbot, "
        "duckassistbot, youbot, ai2bot, kagi-fetcher, linkupbot, phindbot, tavilybot"
    ),
    "Link previews": _names(
        "facebookexternalhit, facebot, meta-externalhit, twitterbot, linkedinbot, pinterestbot, pinterest/0., "
        "slackbot, discordbot, telegrambot, whatsapp/, redditbot, skypeuripreview, microsoftpreview, mastodon/, "
        "bluesky/, bluesky cardyb, blueskypreviewbot, snap url preview, mattermost-bot, embedly, iframely, vkshare"
    ),
    "Audit tools": _names("ahrefsbot, ahrefssiteaudit, semrushbot, rogerbot, screaming frog"),
}
