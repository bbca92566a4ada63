import type { OnDisconnect, Reference } from 'firebase-admin/database';
import { facade } from '../../../engine/facade.ts';
import { ShelflifeError } from '../../../policy/error.ts';
import { segmentsOf } from '../rtdb-keys.ts';
import { isNode } from '../rtdb-values.ts';
import { coversOf, pathOf, type Scope } from './coverage.ts';
import { type Push, type Send, write } from './guarded-write.ts';
import { pushKey } from './push-key.ts';
import { type Change, copyOf, isSomething } from './stamping.ts';

export type Priority = string | number | null;

const HARMLESS_ON_DISCONNECT = new Set(['cancel', 'remove']);

const byPath = (changes: readonly Change[], depth = 0): Record<string, unknown> =>
  Object.fromEntries(changes.map(({ path, value }) => [path.slice(depth).join('/'), value]));

export function set(
  scope: Scope,
  reference: Reference,
  value: unknown,
  how: Push & { priority?: Priority } = {},
): Promise<void> {
  const change: Change = { path: pathOf(reference), value: copyOf(value) };
  const { priority } = how;
  const send: Send = (stamps) => {
    const plain = change.value;
    if (stamps.length === 0)
      return priority === undefined ? reference.set(plain) : reference.setWithPriority(plain, priority);
    const ranked =
      priority === undefined ? plain : { ...(isNode(plain) ? plain : { '.value': plain }), '.priority': priority };
    return reference.root.update(byPath([{ ...change, value: ranked }, ...stamps]));
  };
  return write(scope, reference, [change], send, how);
}

function changesOf(reference: Reference, values: object): Change[] {
  const path = pathOf(reference);
  return Object.entries(values).map(([key, value]) => ({ path: [...path, ...segmentsOf(key)], value: copyOf(value) }));
}

export function update(scope: Scope, reference: Reference, values: unknown): Promise<void> {
  if (!isNode(values)) return reference.update(values as object);
  const changes = changesOf(reference, values);

  if (Object.keys(values).some((key) => segmentsOf(key).length === 0)) {
    throw new ShelflifeError('USAGE', 'update() was given an empty path.', { hint: 'Use set() to replace the node.' });
  }
  return write(scope, reference, changes, (stamps) =>
    stamps.length > 0
      ? reference.root.update(byPath([...changes, ...stamps]))
      : reference.update(byPath(changes, pathOf(reference).length)),
  );
}

export function push(scope: Scope, parent: Reference, value: unknown): { child: Reference; written: Promise<void> } {
  const own = parent.push().key as string;
  const path = [...pathOf(parent), own];
  const isTime = coversOf(scope.core, path).some(
    ({ policy, depth }) => policy.format === 'pushId' && depth === path.length,
  );
  const { key, checked } = isTime ? pushKey(scope.core, own) : { key: own, checked: undefined };
  const child = parent.child(key);
  const written =
    value === undefined || value === null
      ? Promise.resolve()
      : set(scope, child, value, { isNew: true, after: checked });
  return { child, written };
}

export function onDisconnect(scope: Scope, reference: Reference): OnDisconnect {
  const later = reference.onDisconnect();
  const allow = (changes: readonly Change[]): void => {
    if (!changes.some(({ path, value }) => isSomething(value) && coversOf(scope.core, path).length > 0)) return;
    throw new ShelflifeError(
      'UNSUPPORTED',
      'onDisconnect() cannot write to records with a policy: the server does it at some later time, when it could revive an expired record, and stamps nothing.',
      { hint: 'Use onDisconnect().remove(), or the unguarded reference.' },
    );
  };
  const checked =
    <A extends unknown[]>(send: (value: object, ...rest: A) => Promise<void>, toChanges: (value: object) => Change[]) =>
    (value: object, ...rest: A): Promise<void> => {
      allow(toChanges(value));
      return send.call(later, value, ...rest);
    };
  const whole = (value: object): Change[] => [{ path: pathOf(reference), value }];
  const own = {
    set: checked(later.set, whole),
    setWithPriority: checked(later.setWithPriority, whole),
    update: checked(later.update, (values) => changesOf(reference, values ?? {})),
  };
  return facade(later, own, HARMLESS_ON_DISCONNECT);
}
