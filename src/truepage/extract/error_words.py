"""Lists the words of error screens and maintenance pages.

They are only a hint, for short pages that nothing else tells apart. No decision that is based on them is final.
"""

import re

_ENGLISH = "loading|went wrong|error|oops|unavailable|try again|please wait|maintenance|just a moment|not found"
# These are the starts of words, since most of their languages inflect them.
_MAINTENANCE = (
    "wartung|mantenimiento|manteniment|manutenzione|manutenção|mentenanț|onderhoud|underhåll|vedligehold|vedlikehold"
    "|huoltokatko|huoltotyö|przerwa techniczna|prace (?:techniczne|serwisowe|konserwacyjne)|údržb|karbantartás"
    "|održavanj|bakımda|bakım (?:çalışma|modu)|pemeliharaan|penyelenggaraan|bảo trì|συντήρησ"
    "|технически[ех] работ|техническо[ем] обслуживани|технічні роботи|технічне обслуговування"
)
# These scripts have no spaces between words, or join an article to its noun.
_MAINTENANCE_WITHIN_WORDS = "صيانة|תחזוקה|रखरखाव|ปิดปรับปรุง|メンテナンス|维护|維護|점검"

ERROR_WORDS = re.compile(rf"\b(?:(?:{_ENGLISH})\b|{_MAINTENANCE})|{_MAINTENANCE_WITHIN_WORDS}", re.IGNORECASE)
