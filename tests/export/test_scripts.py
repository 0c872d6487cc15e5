"""The files that scripts name, in the forms that bundlers write."""

import cProfile

import pytest

from truepage.export.scripts import Scripts

HOME = "https://example.com/"
LOADER = ';e.name="ChunkLoadError"'


def named(*texts, at="main.js", scripts=None):
    scripts = scripts or Scripts(HOME)
    return {str(url).removeprefix(HOME) for text in texts for url in scripts.read(text, HOME + at)}


@pytest.mark.parametrize(
    ("runtime", "names"),
    [
        (
            't.u=e=>"js/"+(e===9?"menu":e)+"."+{9:"a0",2e3:"d4"}[e]+".js",t.miniCssF=e=>e+"."+{9:"8b"}[e]+".css"',
            "js/menu.a0.js js/2000.d4.js 9.8b.css",
        ),
        ('t.p="/app/",t.u=e=>(({7:"menu"})[e]||e)+"."+({7:"a0"})[e]+".js"', "app/menu.a0.js menu.a0.js"),
        ('function s(e){return i.p+"js/"+({}[e]||e)+"."+{"chunk-2d":"a0"}[e]+".js"}', "js/chunk-2d.a0.js"),
        ('for(var r="css/"+({}[e]||e)+"."+{3:"a0"}[e]+".css",o=i.p+r;;);', "css/3.a0.css"),
        ('r.u = function(id) { return id + ".js?v=" + {"135":"e9"}[id] + ""; };', "135.js?v=e9"),
        ('t.u=e=>e+".js";t.e(170).then(f);n={"./de":[68,[680]],"./fr":[13,135]}', "170.js 680.js 135.js 68.js 13.js"),
        ('t.u=e=>`js/${({7:"menu"})[e]||e}.${{7:"a0",8:"d4"}[e]}.js`', "js/menu.a0.js js/8.d4.js"),
        ('t.u=e=>5===e?"js/"+e+"-b.js":6===e?"js/c.js":e+"."+{7:"a0"}[e]+".js"', "js/5-b.js js/c.js 7.a0.js"),
        (
            't.u=e=>5===e||e===6?e+"a.js":e+""==="7"?"b.js":5===e||7===e||8===e?e+"c.js":e+".x.js"',
            "5a.js 6a.js b.js 8c.js",
        ),
        ('t.u=e=>e+"."+t.h().slice(0,2)+".js",t.h=()=>"abcd";new Worker(new URL(t.p+t.u(4),t.b))', "4.ab.js"),
        (
            'r.u = (id) => {\n/***/ // Some.\n if ({"a":1}[id]) return id + ".x.js";\n return "" + id + ".js";\n};'
            'r.e(/*! import() */ "b")',
            "a.x.js b.js",
        ),
    ],
)
def test_lazy_chunks_are_found_in_the_runtime(runtime, names):
    scripts = Scripts(HOME)
    assert named(runtime + LOADER, scripts=scripts) == set(names.split())
    assert not scripts.unknown() and not scripts.unreadable


@pytest.mark.parametrize("condition", ["{0}===e", 'e==="{0}"||e==={0}', "({{{0}:1}})[e]"])
def test_a_chain_of_cases_costs_in_proportion_to_its_length(condition):
    def calls(length):
        cases = "".join(f'{condition.format(n)}?"{n}-a.js":' for n in range(length))
        with cProfile.Profile() as profile:
            assert named(f'r.u=e=>{cases}e+".js"{LOADER}') == {f"{n}-a.js" for n in range(length)}
        return sum(one.callcount for one in profile.getstats())

    assert calls(400) < 5 * calls(100)


def test_a_chunk_may_be_loaded_by_a_script_that_is_read_before_the_runtime_or_after():
    assert named("r.e(1)", 'r.u=e=>e+".js"' + LOADER, "r.e(2)") == {"1.js", "2.js"}


@pytest.mark.parametrize("naming", ['hash(e)+".js"', 'e+other+".js"', "(" * 2000 + 'e+".js"'])
def test_a_runtime_that_cannot_be_read_is_reported(naming):
    scripts = Scripts(HOME)
    assert not named(f"r.e(1);r.u=e=>{naming}{LOADER}", scripts=scripts)
    assert scripts.unreadable == [f"{HOME}main.js"]


@pytest.mark.parametrize(
    ("script", "name"),
    [
        ('m.f=["assets/Menu-a0.css"]', "static/assets/Menu-a0.css"),
        ("import(`./_id_ (1)-a0.js`)", "static/assets/_id_%20(1)-a0.js"),
        (r'import("./\xDCber-a0.js")', "static/assets/%C3%9Cber-a0.js"),
        ('new URL("model-a0.riv",import.meta.url)', "static/assets/model-a0.riv"),
        ('e.exports=r.p+"media/a0.lottie"', "static/media/a0.lottie"),
        ('use("/icons.svg#cart")', "icons.svg"),
        ('fetch("./words.json")', "words.json"),
        ("new Worker(`${folder}/pdf.worker.mjs?v=${version}`)", "static/pdf.worker.mjs"),
        ('define(["./workbox-a0"],f)', "static/assets/workbox-a0.js"),
        (r'JSON.parse("{\"a\":\"\/menu.js\"}")', "menu.js"),
    ],
)
def test_a_whole_name_is_found(script, name):
    assert name in named(script, at="static/assets/main.js")


def test_sources_and_words_are_no_files():
    assert not named('f("/src/App.vue","./a.js.map","/.env","user.name","Built with Vue.js",{"./de.json":1})')


@pytest.mark.parametrize(
    ("script", "patterns"),
    [
        ("fetch(`/locales/${e.language}.json`)", ["/locales/*.json"]),
        ("fetch(`${base}/flags/${e}.svg?v=1`)", ["*/flags/*.svg"]),
        ('fetch("/locales/"+e+"/"+t.name+".json")', ["/locales/*/*.json"]),
        ('fetch("/locales/".concat(e,"/").concat(t,".json"))', ["/locales/*/*.json"]),
        ("fetch(`/locales/`+e+`.json`)", ["/locales/*.json"]),
        ('loadPath:"/locales/{{lng}}/{{ns}}.json"', ["/locales/*/*.json"]),
        ('glob({"./locales/de.js":()=>import("./de-a0.js")},`./locales/${e}.js`)', []),
        ("fetch(`/api/items/${e}`),save(`${e}.csv`),get(`https://cdn.example/${e}.png`)", []),
    ],
)
def test_a_name_that_is_put_together_is_reported(script, patterns):
    named(script, scripts=(scripts := Scripts(HOME)))
    assert list(scripts.unknown()) == patterns
