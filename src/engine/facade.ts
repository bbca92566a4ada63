import { ShelflifeError } from '../policy/error.ts';

const behind = new WeakMap<object, object>();

/** The driver's own object behind a facade, or else the value itself. */
export const unwrap = <T>(value: T): T => (behind.get(value as object) as T | undefined) ?? value;

/**
 * A driver's object with the methods and getters of `own`, or of its class, in place of the driver's. Of the other
 * methods, the `harmless` ones go through. Any that a later driver adds throws, as it may read or write anything.
 */
export function facade<T extends object>(target: T, own: object, harmless: ReadonlySet<string>): T {
  const proxy = new Proxy(target, {
    get(_, name) {
      if (Object.hasOwn(own, name)) return Reflect.get(own, name);
      if (name in own && !(name in Object.prototype)) {
        const inherited: unknown = Reflect.get(own, name);
        return typeof inherited === 'function' ? inherited.bind(own) : inherited;
      }
      const member: unknown = Reflect.get(target, name);
      if (typeof member !== 'function' || name === 'constructor') return member;
      if (typeof name === 'symbol' || harmless.has(name) || name in Object.prototype) {
        return (...args: unknown[]) => member.apply(target, args.map(unwrap));
      }
      return (): never => {
        throw new ShelflifeError(
          'UNSUPPORTED',
          `shelflife does not know the driver's ${name}(), so it cannot keep expired records out of it.`,
          { hint: 'Update shelflife, or make this call without the guard.' },
        );
      };
    },
  });
  behind.set(proxy, target);
  return proxy;
}
