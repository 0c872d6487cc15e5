import pytest
from support.service import GOOGLEBOT, GOOGLEBOT_PHONE

from truepage.serving.crawlers import identify
from truepage.serving.responses import accepts_gzip


@pytest.mark.parametrize(
    ("agent", "expected"),
    [
        (GOOGLEBOT, ("googlebot", "desktop")),
        (GOOGLEBOT_PHONE, ("googlebot", "mobile")),
        ("Mozilla/5.0 (compatible; bingbot/2.0)", ("bingbot", "desktop")),
        ("Mozilla/5.0 (compatible; GPTBot/1.2)", ("gptbot", "desktop")),
        ("Mozilla/5.0 (compatible; ClaudeBot/1.0)", ("claudebot", "desktop")),
        ("AdsBot-Google (+http://www.google.com/adsbot.html)", ("adsbot-google", "desktop")),
        ("Googlebot", ("googlebot", "desktop")),
        ("Mozilla/5.0 (compatible; OAI-AdsBot/1.0)", ("oai-adsbot", "desktop")),
        ("curl/8.5.0", ("curl", "desktop")),
        ('made-up "agent" 123', ("other", "desktop")),
        ("", ("other", "desktop")),
    ],
)
def test_the_bot_and_its_device(agent, expected):
    assert identify(agent.encode(), None, ("desktop", "mobile")) == expected


def test_a_device_that_is_not_configured_gets_the_first():
    assert identify(GOOGLEBOT.encode(), None, ("mobile",))[1] == "mobile"


@pytest.mark.parametrize(
    ("header", "accepted"),
    [
        ("gzip", True),
        ("br, GZIP;q=0.5", True),
        ("*", True),
        ("", False),
        ("br", False),
        ("gzip; q=0.0, *", False),
        ("*;q=0, gzip", True),
    ],
)
def test_who_accepts_gzip(header, accepted):
    assert accepts_gzip(header.encode()) is accepted
