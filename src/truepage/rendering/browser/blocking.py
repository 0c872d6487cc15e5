"""Lists the requests that are blocked because they can't change the page's HTML."""

import re

_ANALYTICS_HOSTS = (
    "2o7.net",
    "ads-twitter.com",
    "ads.linkedin.com",
    "adservice.google.com",
    "analytics.google.com",
    "analytics.tiktok.com",
    "api-js.mixpanel.com",
    "api.amplitude.com",
    "api.mixpanel.com",
    "api.segment.io",
    "api2.amplitude.com",
    "bat.bing.com",
    "browser-intake-datadoghq.com",
    "cdn.mxpnl.com",
    "chartbeat.com",
    "chartbeat.net",
    "clarity.ms",
    "cloudflareinsights.com",
    "contentsquare.net",
    "crazyegg.com",
    "criteo.com",
    "ct.pinterest.com",
    "doubleclick.net",
    "edge.fullstory.com",
    "google-analytics.com",
    "googleadservices.com",
    "googlesyndication.com",
    "heapanalytics.com",
    "hm.baidu.com",
    "hotjar.com",
    "hotjar.io",
    "hs-analytics.net",
    "ingest.de.sentry.io",
    "ingest.sentry.io",
    "ingest.us.sentry.io",
    "js-agent.newrelic.com",
    "mc.yandex.com",
    "mc.yandex.ru",
    "mouseflow.com",
    "nr-data.net",
    "quantserve.com",
    "rs.fullstory.com",
    "sc-static.net",
    "sc.omtrdc.net",
    "scorecardresearch.com",
    "snap.licdn.com",
    "stats.wp.com",
)
# These hosts also serve what a page may need. Tag Manager's own script can add JSON-LD, so it is not listed.
_ANALYTICS_PATHS = (
    r"googletagmanager\.com/gtag/",
    r"connect\.facebook\.net/(?:\w+/fbevents\.js|signals/)",
    r"facebook\.com/tr\b",
    r"google\.com/(?:ccm|pagead)/",
    r"plausible\.io/(?:js/|api/event)",
)
_ANALYTICS = re.compile(
    rf"https?://(?:[\w-]+\.)*(?:(?:{'|'.join(map(re.escape, _ANALYTICS_HOSTS))})[:/]|{'|'.join(_ANALYTICS_PATHS)})"
)

# Chat bubbles, pop-ups and prompts are what sites most often put off.
_FLOATING = re.compile(
    r"https?://(?:[\w-]+\.)*(?:crisp\.chat|driftt\.com|gorgias\.chat|intercom\.io|intercomcdn\.com|livechatinc\.com"
    r"|olark\.com|omappapi\.com|onesignal\.com|privy\.com|tawk\.to|tidio\.co|usemessages\.com|zdassets\.com)/"
)

# A page throws these when it lacks something that we blocked. A request that truly failed is reported by itself.
_CAUSED_BY_BLOCKING = re.compile(
    r"ReferenceError: (?:ga|gtag|_gaq|fbq|hj|clarity|ttq|uetq|ym|mixpanel|heap|newrelic|googletag) is not defined"
    r"|TypeError: Failed to fetch$|NotSupportedError: .*supported source|NotAllowedError: play\(\)"
)


def is_analytics(url: str) -> bool:
    return bool(_ANALYTICS.match(url))


def only_floats(url: str) -> bool:
    return bool(_FLOATING.match(url))


def follows_from_blocking(exception: str) -> bool:
    return bool(_CAUSED_BY_BLOCKING.search(exception))
