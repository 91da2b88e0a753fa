import { $, el, faint, link, number, show, table } from "./dom.js";
import { scopeCard } from "./traffic.js";

const REFRESH_MS = 2000, OVERRIDES_SHOWN = 100, LIMITS_SHOWN = 200;
let identities = [], overrideCount = -1;

async function call(path, body) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`v1/${path}`, {
    method: body ? "POST" : "GET",
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    body: body && JSON.stringify(body),
  });
  $("login").hidden = response.status !== 401;
  const answer = await response.json();
  if (!response.ok) throw new Error(response.status === 401 ? "Sign in with the server's admin token." : answer.error);
  return answer;
}

const alerts = (texts) => show("alerts", texts, () => texts.map((text) => el("div", { className: "card alert" }, text)));

function drawStatus(status) {
  const { policy, stores } = status;
  identities = policy.identities;
  $("replica").textContent = `${status.version} on ${status.replica}`;
  show("stores", stores, () => stores.map((store) => {
    const down = Object.keys(store.down).length > 0;
    return el("li", { className: down ? "down" : "" }, `${store.name} store ${down ? "is down" : "is up"} `, faint(store.location));
  }));
  alerts([
    ...(status.shadow ? ["Shadow mode: requests are counted, and none is refused."] : []),
    ...stores.flatMap((store) => Object.entries(store.down).map(([node, why]) => `${node} is down, so its limits follow on_store_error: ${why}`)),
    ...(status.reload_errors ? [["The policy file is broken, so the last good one stays.",
      ...status.reload_errors.slice(0, 20).map((d) => `Line ${d.line}: ${d.message}; ${d.fix}`)].join("\n")] : []),
    ...status.signs.map((sign) => `Seen ${number(sign.count)}× since the start: ${sign.advice}`),
  ]);

  $("policy-source").textContent = `${status.file || "--rate"}, loaded ${new Date(status.loaded_at).toLocaleString()}`;
  const applies = (scope) => policy.always.includes(scope) ? "always" : policy.default.includes(scope) ? "by default" : "where named";
  const more = (limit) => [
    ...Object.entries(limit.plans ?? {}).map(([plan, rate]) => `${plan}: ${rate}`),
    limit.rate_from && `rate from ${limit.rate_from}`, limit.callers && `callers: ${number(limit.callers)}`,
    limit.store && `store ${limit.store}`, limit.shadow && "shadow",
  ].filter(Boolean).join(", ");
  show("policy", policy, () => [
    table(["Scope", "Rate", "By", "Applies", "Algorithm", ""],
      policy.limits.slice(0, LIMITS_SHOWN).map((l) => [l.scope, l.rate, l.by, applies(l.scope), l.algorithm, more(l)])),
    policy.limits.length > LIMITS_SHOWN ? faint(`and ${number(policy.limits.length - LIMITS_SHOWN)} more`) : "",
  ]);
  show("scope", [...new Set(policy.limits.map((l) => l.scope))], (names) => [new Option("every scope", ""), ...names.map((name) => new Option(name))]);
}

async function drawOverrides() {
  try {
    const { total, overrides } = await call(`overrides?limit=${OVERRIDES_SHOWN}`);
    $("override-count").textContent = total > overrides.length ? `the first ${overrides.length} of ${number(total)}` : "";
    show("overrides", overrides, () => [total === 0 ? faint("None is set.") : table(["Caller", "Scope", "Rate", "Until", ""], overrides.map((o) => [
      link(o.caller, () => choose(o.caller)), o.scope ?? "every scope", o.rate, o.expires ? new Date(o.expires).toLocaleString() : "removed",
      link("Remove", () => act(async () => `Removed the override of ${(await call("overrides/remove", { caller: o.caller, scope: o.scope })).caller}.`)),
    ]))]);
  } catch (error) {
    show("overrides", error.message, (message) => [faint(message)]);
  }
}

async function refresh() {
  try {
    const [status, top] = await Promise.all([call("status"), call("top?scopes=12&callers=5")]);
    $("content").hidden = false;
    drawStatus(status);
    show("scopes", top.scopes, (scopes) => scopes.length ? scopes.map((scope) => scopeCard(scope, top.step, choose)) : [faint("No request has been counted lately.")]);
    // A long list is costly to sort, so it is read again only when its length changes.
    if (status.overrides !== overrideCount || status.overrides <= OVERRIDES_SHOWN) await drawOverrides();
    overrideCount = status.overrides;
  } catch (error) {
    alerts([error instanceof TypeError ? "The server does not answer." : error.message]);
  }
}

// callerParts splits "org=acme user=alice", but only before the name of an identity, since a value may have spaces.
function callerParts() {
  return $("caller").value.trim().split(" ").reduce((list, word) =>
    list.length === 0 || identities.some((name) => word.startsWith(`${name}=`)) ? [...list, word] : [...list.slice(0, -1), `${list.at(-1)} ${word}`], []);
}

const who = () => ({ caller: callerParts(), scope: $("scope").value });

function drawUsage({ counts, unresolved }) {
  const wait = (c) => c.retry_after === 0 ? "passes" : el("span", { className: "error" }, c.retry_after < 0 ? "blocked" : `refused for ${number(c.retry_after)} s`);
  const from = (c) => c.from + (c.depends_on ? ` (may depend on ${c.depends_on.join(", ")})` : "") + (c.shadow ? ", in shadow" : "");
  $("usage").replaceChildren(
    table(["Scope", "Count of", "Rate", "Used", "Left", "Next request", "Rate from"], counts.slice(0, LIMITS_SHOWN).map((c) =>
      [c.scope, c.caller, c.rate, ...(c.rate === "unlimited" ? ["", ""] : [number(c.used), number(c.remaining)]), wait(c), from(c)])),
    unresolved.length ? faint(`Not shown: ${unresolved.slice(0, 20).map((u) => `${u.scope}, which needs ${u.needs.join(" and ")}`).join("; ")}.`) : "");
}

// act makes a change, says how it went, and shows how things then stand.
async function act(change) {
  try {
    const outcome = await change();
    if ($("caller").value) drawUsage(await call("usage", who()));
    Object.assign($("outcome"), { className: "", textContent: outcome ?? "" });
  } catch (error) {
    $("usage").replaceChildren();
    Object.assign($("outcome"), { className: "error", textContent: error.message });
  }
  await drawOverrides();
}

function choose(caller) {
  $("caller").value = caller;
  $("caller-section").scrollIntoView({ block: "nearest" });
  act(() => {});
}

const override = (rate) => act(async () => {
  if (callerParts().length > 1) throw new Error("An override is for one identity, such as user=alice; remove the others.");
  const set = await call("overrides", { caller: callerParts()[0], scope: $("scope").value, rate, for: $("for").value.trim() });
  return `${set.caller} now has ${set.rate} in ${set.scope ?? "every scope"}${set.note ? ` (${set.note})` : ""}.`;
});

const onSubmit = (id, handle) => $(id).addEventListener("submit", (event) => { event.preventDefault(); handle(); });
onSubmit("login", () => { sessionStorage.setItem("token", $("token").value.trim()); refresh(); });
onSubmit("lookup", () => act(() => {}));
onSubmit("override", () => $("caller").reportValidity() && override($("rate").value));
$("block").onclick = () => $("caller").reportValidity() && override("0/s");
$("reset").onclick = () => $("caller").reportValidity() && act(async () => {
  const { caller, cleared } = await call("reset", who());
  return cleared.length ? `Reset the counts of ${caller.join(" ")} in ${cleared.join(", ")}.` : `Nothing was counted for ${caller.join(" ")}.`;
});

for (;;) {
  if (!document.hidden) await refresh();
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
}
