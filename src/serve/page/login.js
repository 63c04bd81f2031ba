// Logging in.
//
// The token is kept in local storage, which belongs to one port. A cookie would also go to other
// users' servers on this host.

const STORAGE_KEY = `gpuring token ${location.pathname}`;
let unsaved = ""; // the token, in a browser that stores nothing

const savedToken = () => unsaved || (attempt(() => localStorage.getItem(STORAGE_KEY)) ?? "");

function attempt(action) {
  try {
    return action();
  } catch {
    return null;
  }
}

function saveToken(token) {
  unsaved = attempt(() => localStorage.setItem(STORAGE_KEY, token)) === null ? token : "";
}

// The server gives the token in exchange for itself, or for the ticket of a printed address.
async function logIn(secret, ifRefused) {
  try {
    saveToken(await (await get("login", secret)).text());
    show($("#refusal"), "");
  } catch (error) {
    show($("#refusal"), error instanceof Refused ? ifRefused : explain(error));
  }
}

// No ring's address looks like this, since there "=" is escaped.
async function logInByAddress() {
  const secret = location.hash.match(/^#token=(.*)/)?.[1];
  if (secret === undefined) return;
  history.replaceState(null, "", location.href.split("#")[0]);
  await logIn(attempt(() => decodeURIComponent(secret)) ?? secret,
    "That address has been used, or is from an earlier run.");
}
