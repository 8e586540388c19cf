// A click on a heading sorts its table, and the box above a long table filters it.
for (const table of document.querySelectorAll("table")) {
  const body = table.tBodies[0];
  const headings = [...table.tHead.rows[0].cells];
  for (const heading of headings) {
    const button = Object.assign(document.createElement("button"), { textContent: heading.textContent });
    heading.replaceChildren(button);
    button.onclick = () => {
      const sign = heading.ariaSort === "ascending" ? -1 : 1;
      for (const other of headings) other.ariaSort = null;
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      const text = (row) => row.cells[heading.cellIndex].textContent.trim().replace(/(?<=\d),(?=\d{3})/g, "");
      body.append(...[...body.rows].sort((a, b) => sign * text(a).localeCompare(text(b), "en", { numeric: true })));
    };
  }
  if (body.rows.length < 5) continue;
  const box = Object.assign(document.createElement("input"), { type: "search", placeholder: "Filter", ariaLabel: "Filter the table" });
  box.oninput = () => {
    for (const row of body.rows) row.hidden = !row.textContent.toLowerCase().includes(box.value.toLowerCase());
  };
  table.before(box);
}
