import { isDeepStrictEqual } from 'node:util';
import { ShelflifeError } from '../policy/error.ts';
import { fingerprintOf } from '../policy/form.ts';
import type { FieldPolicy, Policy } from '../policy/policy.ts';
import { nearest } from '../policy/suggest.ts';

const NONE: readonly FieldPolicy[] = [];

const byName = (policies: Iterable<Policy>): Map<string, Policy> =>
  new Map([...policies].map((one) => [one.name, one]));

function overlaps(a: Policy, b: Policy): boolean {
  return (
    a.name === b.name ||
    (a.kind === 'field' && b.kind === 'field' && a.collection === b.collection && a.field === b.field)
  );
}

/** The policies in force: the shelf's own, and those that schemas declare. An unchanged policy keeps its identity. */
export class PolicyBook {
  all: readonly Policy[] = [];
  #own: Map<string, Policy>;
  #declared = new Map<string, Policy>();
  #byName = new Map<string, Policy>();
  #byCollection = new Map<string, readonly FieldPolicy[]>();
  readonly #listeners = new Set<(declared: boolean) => void>();

  constructor(policies: readonly Policy[]) {
    this.#own = byName(policies);
    this.#settle(false);
  }

  named(name: string): Policy {
    const policy = this.#byName.get(name);
    if (policy) return policy;
    const names = [...this.#byName.keys()];
    const meant = nearest(String(name), names);
    const hint = meant ? `Did you mean "${meant}"?` : `The policies are: ${names.slice(0, 20).join(', ') || 'none'}.`;
    throw new ShelflifeError('USAGE', `There is no policy "${name}".`, { hint });
  }

  /** Whether this form of the policy is in force. Its pace may have changed. */
  holds(policy: Policy): boolean {
    const current = this.#byName.get(policy.name);
    return current !== undefined && fingerprintOf(current) === fingerprintOf(policy);
  }

  covering(collection: string): readonly FieldPolicy[] {
    return this.#byCollection.get(collection) ?? NONE;
  }

  /** Gives those of the policies whose form is new. */
  update(policies: readonly Policy[], replace = false): Policy[] {
    const edited = policies.filter((policy) => !this.holds(policy));
    this.#own = byName([...(replace ? [] : this.#own.values()), ...policies]);
    this.#settle(false);
    return edited;
  }

  declare(policies: readonly Policy[]): void {
    this.#declared = byName([...this.#declared.values(), ...policies]);
    this.#settle(true);
  }

  onChange(changed: (declared: boolean) => void): () => void {
    this.#listeners.add(changed);
    return () => void this.#listeners.delete(changed);
  }

  #settle(declared: boolean): void {
    const own = [...this.#own.values()];
    const inForce = [...own, ...[...this.#declared.values()].filter((one) => !own.some((mine) => overlaps(mine, one)))];
    this.all = inForce.map((policy) => {
      const before = this.#byName.get(policy.name);
      return before && isDeepStrictEqual(before, policy) ? before : policy;
    });
    this.#byName = byName(this.all);
    this.#byCollection = new Map();
    for (const policy of this.all) {
      if (policy.kind === 'field')
        this.#byCollection.set(policy.collection, [...this.covering(policy.collection), policy]);
    }
    for (const changed of this.#listeners) changed(declared);
  }
}
