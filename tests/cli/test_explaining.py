from truepage.cli.explaining import _as_sentences


def test_the_lines_of_an_event_do_not_run_together():
    lines = ["It was served.", "The copy said: 24.5 USD", "Its price may have been wrong.", "https://a.test/b"]
    assert (
        _as_sentences(lines)
        == "It was served. The copy said: 24.5 USD. Its price may have been wrong. https://a.test/b"
    )
