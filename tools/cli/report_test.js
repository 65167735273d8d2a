// What report_test.sh checks inside a report's page.

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const texts = (selector, within) => all(selector, within).map((element) => element.textContent);

function expect(what, actual, expected) {
  if (JSON.stringify(actual) !== JSON.stringify(expected))
    throw new Error(`${what}: ${JSON.stringify(actual)}, not ${JSON.stringify(expected)}`);
}

async function look(check) {
  let verdict = "sound";
  try {
    expect("things to load", all("[src], link, [href]:not([href^='#'])").length, 0);
    const page = document.documentElement;
    expect("scrolls sideways", page.scrollWidth > page.clientWidth, false);
    await check();
  } catch (error) {
    verdict = error.message;
  }
  document.documentElement.textContent = `\nverdict: ${verdict}\n`;
}

async function threeFaults() {
  const cards = all(".finding");
  expect("heading", texts("h1"), ["2 findings"]);
  expect("verdict", texts(".tally"), ["2 silent wrong results, 1 muted finding"]);
  expect("the index repeats the titles", texts(".index a").map((t, i) => `${i + 1}. ${t}`), texts(".finding h3"));
  expect("the index is on the first screen", all(".index a")[0].getBoundingClientRect().bottom < innerHeight, true);
  expect("unfolded", cards.map((card) => card.open), [true, true, false]);
  expect("muted", texts("h3", cards[2])[0].endsWith(", muted"), true);
  expect("dots", all(".chart circle").length, 3);
  expect("warnings", texts(".warning"), ["known:3: this suppression matched no finding"]);

  const card = cards.find((each) => texts("h3", each)[0].endsWith("/add_zero"));
  expect("its title", /^\d\. Wrong .* in add \(b?f\d+\), blamed on /.test(texts("h3", card)[0]), true);
  const [culprit] = all("svg .culprit", card);
  expect("the marked op", texts("text", culprit)[1].trim(), "add");
  const fill = (node) => getComputedStyle(node.querySelector("polygon, path")).fill;
  expect("it stands out", fill(culprit) !== fill(all("svg .node:not(.culprit)", card)[0]), true);
  expect("the sign differs", texts(".bits mark", card).sort(), ["0", "1"]);
  expect("the IR", texts(".change pre", card).map((ir) => ir.includes("add(")), [true, false]);

  let copied = "";
  navigator.clipboard.writeText = async (text) => (copied = text);
  card.querySelector(".replay button").click();
  expect("copied", /^lockstep check 'a run\/findings\/.*\.case'$/.test(copied), true);

  const moved = new Promise((resolve) => addEventListener("hashchange", resolve));
  all(".index a")[2].click();
  await moved;
  expect("a link unfolds a muted finding", cards[2].open, true);
}

function textStaysText() {
  const text = "</pre></title><\/script>]]><img src=x onerror=document.title=1>&amp;";
  expect("scripts and images", all("script, img, [onerror]").length, 2);
  for (const selector of [".detail", "h3", ".change pre", "dd", ".picture text", "code", ".grid th"])
    expect(selector, texts(selector).some((shown) => shown.includes(text)), true);
}
