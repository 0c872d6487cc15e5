from support.site import page


def test_a_page_past_the_memory_limit_fails_with_its_cause_and_backs_off(host, serve):
    grow = "kept = []; for (let i = 0; i < 2400; i++) kept.push(new Uint8Array(2 ** 20).fill(1)); for (;;);"
    site = host({"/page": page(grow)})
    service = serve(site)
    service.render("/page")
    assert "more memory than the limit of 1.5 GB" in str(service.explain("/page"))
    assert service.crawl("/page").detail == "origin"
    assert service.counted("renders_total", outcome="too-large") == 1
