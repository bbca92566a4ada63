// The SDK walks each node that it receives with `if (node.hasOwnProperty(key)) visit(node[key])`. A child of that name
// therefore makes it throw, in its socket's handler, which ends the process. Any client that may write can make one.
import { isNode } from './rtdb-values.ts';

const KEY = 'hasOwnProperty';

/** Has the key give the method, except for the one read that follows the method's answer about that very key. */
function disguise(node: Record<string, unknown>): void {
  const child = node[KEY];
  let isNext = false;
  const method = (key: string): boolean => {
    isNext = key === KEY;
    return Object.hasOwn(node, key);
  };
  Object.defineProperty(node, KEY, {
    get() {
      const value = isNext ? child : method;
      isNext = false;
      return value;
    },
  });
}

function disguiseAll(value: unknown): void {
  if (!isNode(value)) return;
  for (const key in value) disguiseAll(value[key]);
  if (Object.hasOwn(value, KEY)) disguise(value);
}

/** Changes a message from the database so that the SDK can read such nodes in it. */
export function admitAwkwardKey(message: unknown): void {
  const { a: action, b: body } = message as { a?: string; b?: { d?: unknown } };
  // The SDK copies the top of a merge before it walks it. But its keys are paths, which may start with a slash.
  if (action === 'm' && isNode(body?.d)) {
    body.d = Object.fromEntries(Object.entries(body.d).map(([path, node]) => [`/${path}`, node]));
  }
  disguiseAll(body?.d);
}
