// Handling input, and starting the loops.

function handle(selector, type, action) {
  $(selector).addEventListener(type, (event) => {
    event.preventDefault();
    action();
  });
}

handle("#login", "submit", async () => {
  await logIn($("#token").value.trim(), "That is not the token.");
  $("#token").value = "";
  fetchRings();
});
handle("#leave", "click", () => {
  saveToken("");
  location.reload();
});
// Following the link itself would send no token.
handle("#metrics", "click", () => get("metrics").then(async (response) => {
  location.assign(URL.createObjectURL(new Blob([await response.text()], { type: "text/plain; charset=utf-8" })));
}, fetchRings));
addEventListener("resize", draw);
addEventListener("hashchange", () => logInByAddress().then(draw));
addEventListener("keydown", (event) => event.key === "Escape" && (location.hash = ""));
$("#filter").addEventListener("input", draw);
await logInByAddress();
repeat(fetchRings);
repeat(fetchPictures);
