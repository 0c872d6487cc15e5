from support.rig import router_for
from support.site import Reply

from truepage.learn.sitemap import _listed
from truepage.origin.client import OriginClient


async def test_ten_files_are_read_with_products_first_and_none_from_another_origin(host):
    site, outsider = host(), host()
    names = [*(f"posts{n}" for n in range(11)), "products"]
    children = [f"{outsider.url}/products", *(f"{site.url}/{name}" for name in names)]
    site.files |= {f"/{name}": Reply(f"{site.url}/in-{name}") for name in names}
    entries = "".join(f"<sitemap><loc>{child}</loc></sitemap>" for child in children)
    site.files["/index"] = Reply(f"<sitemapindex>{entries}</sitemapindex>")
    async with OriginClient() as client:
        listing = await _listed(client, router_for(sites=[site.url]), f"{site.url}/index")
    assert [page.path for page in listing.pages] == ["/in-products", *(f"/in-posts{n}" for n in range(8))]
    assert (listing.unread_files, outsider.requests) == (4, [])
