// What the tagging page and the labelling page share.
const field = (id) => document.getElementById(id);
const figure = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${figure(number)} ${noun}${number === 1 ? "" : "s"}`;

// Strings become text nodes, never markup.
function make(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

// A live region is read out again whenever it is written.
function say(id, text) {
  if (field(id).textContent !== text) field(id).textContent = text;
}
