"""Lists the words of error screens and maintenance pages, as a hint for short pages that nothing else tells apart."""

import re

ERROR_WORDS = re.compile(
    r"\b(?:loading|went wrong|error|oops|unavailable|try again|please wait|maintenance|just a moment|not found)\b",
    re.IGNORECASE,
)

# The bare noun is an everyday word of many trades, so these are the phrases of a notice, or the starts of them.
_NOTICES = (
    "wartungs(?:arbeiten|modus)|en mantenimiento|en manteniment|in manutenzione|em manutenção|în mentenanț"
    "|in onderhoud|onderhoudsmodus|underhållsarbete|under vedligehold|under vedlikehold|huoltokatko|przerwa techniczna"
    "|prace (?:techniczne|serwisowe|konserwacyjne)|probíhá údržba|karbantartás alatt|održavanje u (?:tijeku|toku)"
    "|bakımda|bakım (?:çalışma|modu)|dalam (?:pemeliharaan|penyelenggaraan)|đang bảo trì|υπό συντήρησ"
    "|технически[ех] работ|на техническом обслуживании|технічні роботи"
)
# These scripts have no spaces between words, or join an article to its noun.
_NOTICES_WITHIN_WORDS = "(?:تحت|قيد) الصيانة|בתחזוקה|ปิดปรับปรุง|メンテナンス中|维护中|維護中|正在维护|점검 ?중"

MAINTENANCE_NOTICE = re.compile(rf"\b(?:{_NOTICES})|{_NOTICES_WITHIN_WORDS}", re.IGNORECASE)
"""Such a page is not believed at first sight. It may be a roofer's, so it never fails a render or becomes a 404."""
