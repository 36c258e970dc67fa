// DOM construction. No function parses HTML, so user-supplied strings always become text nodes.

/**
 * A node, text, or nested arrays of them. Falsy values other than 0 are skipped, which allows
 * `condition && node`.
 * @typedef {Node | string | number | false | null | undefined | Content[]} Content
 */

/**
 * Creates an element, for example `createElement("p.note", { title: "x" }, "text", node)`.
 * @param {string} selector Tag name ("div" if omitted), followed by dot-separated class names.
 * @param {...(Object | Content)} children If the first is a plain object, it holds attributes:
 *   `style` maps CSS properties to values, `on*` are event handlers, true sets a boolean
 *   attribute, and false, null and undefined are skipped.
 * @returns {HTMLElement}
 */
export function createElement(selector, ...children) {
  const [tagName, ...classNames] = selector.split(".");
  const element = document.createElement(tagName || "div");
  element.classList.add(...classNames);
  const hasAttributes = children[0]?.constructor === Object;
  if (hasAttributes) setAttributes(element, children.shift());
  setChildren(element, children);
  return element;
}

/**
 * Replaces the children of an element.
 * @param {Element} parent
 * @param {...Content} children
 */
export function setChildren(parent, ...children) {
  parent.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
}

function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") {
      // The Content-Security-Policy blocks the style attribute but allows the CSSOM.
      for (const [property, propertyValue] of Object.entries(value)) {
        element.style.setProperty(property, propertyValue);
      }
    } else if (name.startsWith("on")) {
      element[name] = value;
    } else if (value === true) {
      element.setAttribute(name, "");
    } else if (value !== false && value !== null && value !== undefined) {
      element.setAttribute(name, value);
    }
  }
}
