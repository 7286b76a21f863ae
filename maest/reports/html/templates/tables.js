// Only a page of a long table is ever in the document, so that its length costs nothing to open.
for (const table of document.querySelectorAll(".long")) {
  const size = 100;
  const rows = JSON.parse(table.querySelector("script").textContent).map((row, at) => [at + 1, ...row]);
  const [previous, next] = table.querySelectorAll("button");
  let matching = rows;
  let start = 0;

  const show = () => {
    const body = document.createElement("tbody");
    for (const row of matching.slice(start, start + size)) {
      const line = body.insertRow();
      line.dataset.outcome = row[2] ?? "";
      for (const text of row) line.insertCell().textContent = text;
    }
    table.querySelector("tbody").replaceWith(body);
    const end = Math.min(start + size, matching.length);
    const [first, last, all] = [start + 1, end, matching.length].map((n) => n.toLocaleString("en"));
    table.querySelector("output").textContent = end ? `${first}–${last} of ${all}` : "None match";
    previous.ariaDisabled = start === 0;
    next.ariaDisabled = end === matching.length;
  };

  table.querySelector("input").addEventListener("input", ({ target }) => {
    const words = target.value.toLowerCase().split(/\s+/);
    matching = rows.filter((row) => {
      const text = row.slice(1).join(" ").toLowerCase();
      return words.every((word) => text.includes(word));
    });
    start = 0;
    show();
  });
  for (const button of [previous, next]) {
    button.addEventListener("click", () => {
      if (button.ariaDisabled === "false") start += size * button.value;
      show();
    });
  }
  show();
}
