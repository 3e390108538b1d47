const button = document.getElementById("copy");
button?.addEventListener("click", async () => {
  const status = document.getElementById("copied");
  try {
    await navigator.clipboard.writeText(JSON.parse(button.dataset.sql));
    status.textContent = "Copied.";
  } catch {
    // A notebook's frame may not use the clipboard.
    getSelection().selectAllChildren(document.getElementById("sql"));
    status.textContent = "Selected: press Ctrl+C or Cmd+C.";
  }
});
// In a notebook's frame, following a link would load the notebook's own address.
for (const link of document.querySelectorAll("a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    const target = document.querySelector(link.getAttribute("href"));
    const section = target.closest("details");
    section?.setAttribute("open", "");
    (section?.querySelector("summary") ?? target).focus();
    (section ?? target).scrollIntoView();
  });
}
