// Files that are dropped on a card, or chosen in its drop zone.

export function takeFiles(card, take) {
  const [zone, input] = [card.querySelector(".drop"), card.querySelector(".drop input")];
  const given = (files) => files.length && take({ files });
  input.onchange = () => {
    given([...input.files]);
    // So that the same file can be chosen again.
    input.value = "";
  };
  card.ondragover = () => zone.classList.add("over");
  card.ondragleave = () => zone.classList.remove("over");
  card.ondrop = (event) => {
    zone.classList.remove("over");
    given([...event.dataTransfer.files]);
  };
}

// A file that misses must not replace the page.
document.ondragover = document.ondrop = (event) => {
  if (event.dataTransfer.types.includes("Files")) event.preventDefault();
};
