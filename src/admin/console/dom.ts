import { visible } from '../../text/visible.ts';

export type Child = Node | string | false | undefined;

/** Past this many hidden characters in one text, the rest are spelt out with no highlight. */
const MAX_MARKS = 200;

/** Makes an element. A string child is always text, with its hidden characters shown. */
export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: string | Partial<HTMLElementTagNameMap[Tag]>,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === 'string' ? properties && { className: properties } : properties);
  fill(element, children);
  return element;
}

export function button(label: string, onclick: () => unknown, className = ''): HTMLButtonElement {
  return h('button', { type: 'button', className, onclick }, label);
}

export function fill(element: ParentNode, children: Child[]): void {
  element.replaceChildren();
  for (const child of children) if (child) element.append(typeof child === 'string' ? inert(child) : child);
}

/** Leaves an unchanged text alone, so that a selection in it survives polling. */
export function setText(element: Element, text: string): void {
  if (element.textContent !== visible(text)) fill(element, [text]);
}

/** Text whose line breaks and tabs are layout. */
export function multiline(text: string): Node {
  return inert(text, '\n\t');
}

function inert(text: string, kept = ''): Node {
  const fragment = document.createDocumentFragment();
  let marks = 0;
  let from = 0;
  let plain = '';
  for (const { 0: character, index } of text.matchAll(/[^ -~]/gu)) {
    const spelt = kept.includes(character) ? character : visible(character);
    if (spelt === character) continue;
    plain += text.slice(from, index);
    from = index + character.length;
    if (++marks > MAX_MARKS) {
      plain += spelt;
    } else {
      fragment.append(plain, h('mark', { title: 'An invisible or direction-changing character' }, spelt));
      plain = '';
    }
  }
  fragment.append(plain + text.slice(from));
  return fragment;
}

/** Makes `nodes` the children. Those already in order are not touched, so they keep focus and what was typed. */
export function arrange(parent: Element, nodes: Element[]): void {
  const wanted = new Set(nodes);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let at = parent.firstElementChild;
  for (const node of nodes) {
    if (node === at) at = at.nextElementSibling;
    else parent.insertBefore(node, at);
  }
}

/** Answers a function that refills `element` only when the data differs from last time. */
export function whenChanged<T>(element: Element, render: (data: T) => Child[]): (data: T) => void {
  let shown: string | undefined;
  return (data) => {
    const text = JSON.stringify(data);
    if (text !== shown) fill(element, render(data));
    shown = text;
  };
}

/** An element of index.html. */
export function byId<T extends HTMLElement = HTMLElement>(id: string): T {
  return document.getElementById(id) as T;
}

export function emptyState(title: string, ...text: Child[]): HTMLElement {
  return h('div', 'empty', h('h2', '', title), h('p', 'muted', ...text));
}

let toastTimer: number | undefined;

export function toast(message: string): void {
  const element = byId('toast');
  setText(element, message);
  element.hidden = false;
  clearTimeout(toastTimer);
  toastTimer = window.setTimeout(() => {
    element.hidden = true;
  }, 6000);
}
