import type { Core } from '../engine/core.ts';
import type { NativeTtl } from './inspector.ts';

/** A native rule that shelflife installed or adopted for a policy. It removes no other. */
export interface Owned {
  readonly policy: string;
  readonly collection: string;
  readonly name: string;
  readonly field: string;
}

const KEY = 'native';
type Rule = Omit<Owned, 'policy'>;

const same = (a: Rule, b: Rule): boolean => a.collection === b.collection && a.name === b.name && a.field === b.field;

export const ownerOf = (ttl: NativeTtl, owned: readonly Owned[]): string | undefined =>
  owned.find((one) => same(one, ttl))?.policy;

export const readOwned = async (core: Core): Promise<Owned[]> => (await core.ledger.get<Owned[]>(KEY)) ?? [];

/** Records which policy a rule stands for, or that it stands for none. */
export async function setOwner(core: Core, rule: Rule, policy: string | undefined): Promise<void> {
  const { collection, name, field } = rule;
  await core.ledger.update<Owned[]>(KEY, (owned = []) => {
    const others = owned.filter((one) => !same(one, rule));
    const next = policy === undefined ? others : [...others, { policy, collection, name, field }];
    return next.length > 0 ? next : undefined;
  });
}
