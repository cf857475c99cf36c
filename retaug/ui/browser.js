// The browser's side of browser.py: it stores what the server sends, and reports what it holds.
const PREFIX = "retaug-";

/** Where a browser forbids storage, the values last as long as the tab. */
function storage() {
  try {
    return window.localStorage ?? {};
  } catch {
    return (window.retaugStorage ??= {});
  }
}

/** A name ends when the browser is closed, so that the next person at this machine gets a new one.
 * A cookie without an expiry is what tells; it holds nothing. */
function drawNameIfNew(values) {
  const mark = `${PREFIX}open-${location.port}=1`;
  if (values[`${PREFIX}name`] && document.cookie.split("; ").includes(mark)) return;
  values[`${PREFIX}name`] = crypto.getRandomValues(new Uint32Array(4)).join("-");
  document.cookie = `${mark}; Path=/; SameSite=Strict`;
}

/** The token must stay neither in the tab's history, nor in a cookie that version 0.3 set. */
function hideToken() {
  const address = new URL(location.href);
  if (address.searchParams.has("token")) {
    address.searchParams.delete("token");
    history.replaceState(history.state, "", address);
  }
  for (const name of document.cookie.match(/retaug-owner-\w+/g) ?? []) {
    document.cookie = `${name}=; Path=/; Max-Age=0`;
  }
}

export default function ({ data, setStateValue }) {
  const values = storage();
  const report = () => {
    const ours = Object.keys(values).filter((key) => key.startsWith(PREFIX));
    setStateValue("held", Object.fromEntries(ours.map((key) => [key.slice(PREFIX.length), values[key]])));
  };
  for (const [key, value] of data.store) values[PREFIX + key] = value;
  if (!data.heard) {
    hideToken();
    drawNameIfNew(values);
    report();
  }
  // Two tabs that open at once may each draw a name. The one whose name was overwritten follows.
  window.onstorage = ({ key }) => key?.startsWith(PREFIX) && report();
}
