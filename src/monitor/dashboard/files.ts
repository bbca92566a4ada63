import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { getMimeType } from 'hono/utils/mime';

const OWN = ['main.js', 'sections.js', 'charts.js', 'elements.js', 'words.js', 'style.css', 'icon.svg'];
const UPLOT = new Map([
  ['uplot.js', 'uplot/dist/uPlot.esm.js'],
  ['uplot.css', 'uplot/dist/uPlot.min.css'],
]);

const readOwn = (name: string): Promise<string> => readFile(new URL(`page/${name}`, import.meta.url), 'utf8');

/** One of the files that the page loads. They hold nothing from the database. */
export async function readAsset(name: string): Promise<{ text: string; type: string } | undefined> {
  const type = getMimeType(name) ?? '';
  if (OWN.includes(name)) return { text: await readOwn(name), type };
  const specifier = UPLOT.get(name);
  if (specifier) return { text: await readFile(createRequire(import.meta.url).resolve(specifier), 'utf8'), type };
}

/** A page, whose links all start from `base`. */
export async function readPage(name: 'index.html' | 'sign-in.html', base: string): Promise<string> {
  // Inside an attribute, only these two characters of an address could mean anything else.
  const href = base.replace(/["&]/g, encodeURIComponent);
  return (await readOwn(name)).replace('<base href="./">', () => `<base href="${href}">`);
}
