// Draws status.json once a second. Strings become text nodes and never markup:
// user IDs are chosen by the people whom the consumer drops.

const pollEvery = 1000;
const pollTimeout = 5000;

const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// Formatting

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
const share = new Intl.NumberFormat("en", { style: "percent", maximumFractionDigits: 1 }).format;
const rate = (n) => (n > 0 && n < 10 ? n.toFixed(1) : whole(n));
const words = (name) => name.replace("_", " ");
const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const counted = (n, noun) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;

function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), units.length - 1);
  const value = bytes / 1024 ** power;
  return `${value.toFixed(power > 0 && value < 10 ? 1 : 0)} ${units[power]}`;
}

// duration gives the two largest units, such as "1h 30m".
function duration(seconds) {
  if (seconds < 60) return `${Number(seconds.toFixed(3))}s`;
  if (seconds === 86400) return "24h"; // as the rest of the program writes it
  const parts = [];
  for (const [unit, length] of [["d", 86400], ["h", 3600], ["m", 60], ["s", 1]]) {
    if (seconds >= length) parts.push(Math.floor(seconds / length) + unit);
    seconds %= length;
  }
  return parts.slice(0, 2).join(" ");
}

// Tables

const cell = (className, ...children) => element("td", className, ...children);
const row = (...cells) => element("tr", "", ...cells);
const faint = (text) => element("span", "faint", text);

// fill leaves a table alone while text in it is selected, so that an ID can be copied.
function fill(id, rows, whenEmpty) {
  const body = byId(id);
  const selection = getSelection();
  if (!selection.isCollapsed && body.contains(selection.anchorNode)) return;
  if (rows.length === 0) {
    const only = cell("empty", whenEmpty);
    only.colSpan = body.closest("table").tHead.rows[0].cells.length;
    rows = [row(only)];
  }
  body.replaceChildren(...rows);
}

function userCell(user, status) {
  return cell("", user ? element("code", "user", user) : faint(status.hidden ? "hidden" : "unreadable"));
}

function causeCell({ reason, stage }) {
  return cell("", element("span", `dot ${reason}`, words(reason)), " ", element("small", "unbroken", stage && `by ${stage}`));
}

function ruleOf(stage) {
  const span = duration(stage.window);
  if (stage.kind === "dedup") return `no repeats within ${span}`;
  if (stage.kind === "rate_limit") return `at most ${whole(stage.max)} per ${span}`;
  return `${counted(stage.unique, "active user")} in ${span}`;
}

function stageRow(stage) {
  const name = cell("", element("strong", "", stage.name));
  if (stage.shadow) name.append(" ", element("span", "tag shadow", "shadow"));
  const rule = cell("", ruleOf(stage));
  if (stage.realWindow < stage.window) rule.append(" ", element("span", "tag warn", `shrunk to ${duration(Math.round(stage.realWindow))}`));
  const drops = (text) => {
    if (stage.kind === "count_unique") return faint("–");
    return stage.shadow ? faint(`${text} marked`) : text;
  };
  return row(name, rule, cell("number", drops(rate(stage.rate))), cell("number optional", drops(whole(stage.caught))),
    cell("number optional", whole(stage.entries)), cell("number optional", size(stage.bytes)));
}

const isPaused = (partition) => partition.phase === "blocked" || partition.phase === "full";
const isRestoring = (partition) => partition.phase === "restoring";

function partitionRow(partition) {
  const state = cell("prose", element("span", `tag ${partition.phase}`, partition.phase));
  if (isRestoring(partition)) {
    const bar = element("progress", "");
    bar.value = partition.progress;
    state.append(bar, element("small", "unbroken", `${Math.floor(100 * partition.progress)}%`));
  }
  if (partition.why) state.append(element("small", "note", partition.why));
  return row(cell("unbroken", partition.name), state,
    cell("number", isRestoring(partition) ? faint("–") : whole(partition.lag)), cell("number", size(partition.bytes)));
}

function drawTables(status) {
  const urgency = (partition) => (isPaused(partition) ? 2 : Number(isRestoring(partition)));
  const partitions = [...status.partitions].sort((a, b) => urgency(b) - urgency(a));
  fill("partitions", partitions.map(partitionRow), "None assigned to this instance");
  fill("stages", status.stages.map(stageRow), "No stages");
  fill("offenders", status.offenders.map((offender) =>
    row(userCell(offender.user, status), causeCell(offender), cell("number", whole(offender.drops)))), "Nobody has been dropped lately");
  fill("drops", status.drops.map((drop) => row(
    cell("faint unbroken", drop.age < 2 ? "now" : `${duration(Math.floor(drop.age))} ago`),
    userCell(drop.user, status), causeCell(drop),
    cell("prose", status.hidden ? faint("hidden") : drop.detail),
    cell("faint unbroken", drop.source))), "Nothing has been dropped");
}

// The chart

function drawVerdicts(verdicts) {
  const all = sum(verdicts, (verdict) => verdict.total);
  const shown = verdicts.filter((verdict) => verdict.total > 0 || verdict.name !== "unwritable");
  byId("verdicts").replaceChildren(...shown.map((verdict) => element("div", verdict.name,
    element("span", "dot", words(verdict.name)),
    element("strong", "", rate(verdict.rate)),
    element("small", "", `${compact(verdict.total)} in all · ${share(verdict.total / (all || 1))}`))));
}

// roundUp returns the least of 1, 2, 2.5 or 5 times a power of ten that is no less than n.
function roundUp(n) {
  const power = 10 ** Math.floor(Math.log10(n));
  return [1, 2, 2.5, 5, 10].map((factor) => factor * power).find((step) => step >= n);
}

function drawChart(verdicts) {
  const chart = byId("chart");
  const [left, right, top, bottom] = [40, chart.clientWidth - 1, 8, chart.clientHeight - 20];
  const count = verdicts[0].history.length;
  const span = [20, 60, 120, 300].find((seconds) => seconds >= count - 1);

  let floor = new Array(count).fill(0);
  const layers = verdicts.filter((verdict) => verdict.history.some(Boolean)).map((verdict) => {
    const layer = { name: verdict.name, floor, roof: floor.map((below, i) => below + verdict.history[i]) };
    floor = layer.roof;
    return layer;
  });
  const peak = Math.max(4, ...floor);
  const step = roundUp(peak / 4);
  const steps = Math.ceil(peak / step);

  const x = (age) => right - (age / span) * (right - left);
  const y = (value) => bottom - (value / (steps * step)) * (bottom - top);
  const points = (values) => values.map((value, i) => `${x(count - 1 - i).toFixed(1)},${y(value).toFixed(1)}`);

  const parts = [];
  for (let i = 0; i <= steps; i++) {
    const level = y(i * step);
    parts.push(shape("line", { x1: left, x2: right, y1: level, y2: level }),
      shape("text", { x: left - 6, y: level + 4, "text-anchor": "end" }, compact(i * step)));
  }
  for (const [age, anchor] of [[span, "start"], [span / 2, "middle"], [0, "end"]]) {
    parts.push(shape("text", { x: x(age), y: bottom + 16, "text-anchor": anchor }, age ? `${duration(age)} ago` : "now"));
  }
  for (const layer of layers) {
    parts.push(shape("polygon", { class: layer.name, points: [...points(layer.roof), ...points(layer.floor).reverse()].join(" ") }));
    if (layer.name === "accepted") parts.push(shape("polyline", { class: layer.name, points: points(layer.roof).join(" ") }));
  }
  chart.replaceChildren(...parts);
}

// The page

function stateOf(status) {
  const paused = status.partitions.filter(isPaused).length;
  if (status.stuck) return ["bad", "Stuck"];
  if (!status.serving) return ["warn", "Joining"];
  if (paused > 0) return ["bad", `${whole(paused)} paused`];
  if (status.partitions.some(isRestoring)) return ["warn", "Restoring"];
  return status.partitions.length > 0 ? ["good", "Running"] : ["waiting", "Standing by"];
}

// say leaves unchanged text alone, so that a screen reader does not repeat it.
function say(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

function drawState([tone, text]) {
  byId("state").className = tone;
  say("state", text);
}

function draw(status) {
  document.title = `${status.group} · dedupconsumer`;
  drawState(stateOf(status));
  say("group", status.instance ? `${status.group} · ${status.instance}` : status.group);
  say("topics", `${status.input} → ${status.accepted}, ${status.rejected}`);
  say("memory", `${size(sum(status.partitions, (p) => p.bytes))} of ${size(status.memoryLimit)} in use`);
  say("lag", `${whole(status.partitions.length)} held, ${counted(sum(status.partitions, (p) => p.lag), "record")} behind`);
  say("hidden", `User IDs and details are hidden because ${status.hidden}.`);
  byId("hidden").hidden = !status.hidden;
  say("about", [`dedupconsumer ${status.version}`, `up ${duration(Math.floor(status.uptime))}`, counted(status.late, "late record"),
    counted(status.aborts, "abort"), counted(status.rebalances, "rebalance")].join(" · "));
  drawVerdicts(status.verdicts);
  drawChart(status.verdicts);
  drawTables(status);
}

async function poll() {
  const status = await fetch("status.json", { signal: AbortSignal.timeout(pollTimeout) })
    .then((response) => response.json())
    .catch(() => null);
  setTimeout(poll, pollEvery);
  document.querySelector("main").classList.toggle("stale", !status);
  if (status) draw(status);
  else drawState(["bad", "No answer"]);
}

poll();
