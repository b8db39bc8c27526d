// Text that is not UTF-8 is read as Windows-1252 only if its words then look Western.
import { TextDecoder } from '@exodus/bytes/encoding.js';
import { expect, test } from 'vitest';
import { Utf8Transcoder } from '../../src/formats/utf8-transcoder.js';
import { lower } from '../support/thresholds.js';

function encode(text, encoding) {
  const characters = new TextDecoder(encoding).decode(Uint8Array.from({ length: 256 }, (_, byte) => byte));
  return Buffer.from([...text].map((character) => characters.indexOf(character)));
}

const read = (bytes, encoding?) => new Utf8Transcoder(encoding, new Set()).push(bytes, true).toString();

const LETTERS = [...'ABCDEFGHIJKLMNOPQRSTUVWXYZ'];

/** The names of all countries in a language, as far as the encoding has their letters. */
function countriesIn(language, encoding) {
  const names = new Intl.DisplayNames(language, { type: 'region', fallback: 'none' });
  return LETTERS.flatMap((first) => LETTERS.flatMap((second) => names.of(first + second) ?? []))
    .map((name) => name.replaceAll('ș', 'ş').replaceAll('ț', 'ţ'))
    .filter((name) => !encode(name, encoding).includes(0xff));
}

test.each([
  ...[
    'Dvořák,Łódź',
    'Novák,Plzeň',
    'Černý,Brno',
    'Němec,Praha',
    'Wałęsa,Gdańsk',
    'Michał,Kraków',
    'Kovács,Győr',
    'Kovačić,Zagreb',
    'Ştefan,Braşov',
  ].map((text) => [text, 'windows-1250']),
  ['Yılmaz,İstanbul', 'windows-1254'],
  ['Bērziņš,Rīga', 'windows-1257'],
])('%s in %s is refused until that is named', (text, encoding) => {
  const bytes = encode(`name,city\n${text}\n`, encoding);
  expect(() => read(bytes)).toThrow(/encoding is unclear.*--encoding/);
  expect(read(bytes, encoding)).toBe(`name,city\n${text}\n`);
});

test('the refusal shows a word in each reading', () => {
  expect(() => read(encode('Dvořák', 'windows-1250'))).toThrow(
    '"Dvoøák" in windows-1252, "Dvořák" in windows-1250',
  );
});

test.each([
  'Müller,Köln,Straße',
  'Søren,Århus,Tromsø',
  'Muñoz,España,¿qué?,nº 3,1ª',
  'Hélène,Besançon,3ème,cœur,où',
  'João,São Paulo,Camões',
  'Niccolò,Forlì,più,è',
  'Þór,Ísland',
  '£5,£m,€6,m³,20°,½,“a”',
])('%s is Windows-1252 without a flag', (text) => {
  expect(read(encode(text, 'windows-1252'))).toBe(text);
});

test.each(['fr', 'es', 'ca', 'pt', 'it', 'de', 'nl', 'da', 'nb', 'sv', 'fi', 'is', 'ga', 'sq'])(
  'the countries in the language %s are read',
  (language) => {
    const text = countriesIn(language, 'windows-1252').join('\n');
    expect(read(encode(text, 'windows-1252'))).toBe(text);
  },
);

test.each([
  ...['cs', 'sk', 'pl', 'hr', 'sl', 'ro'].map((language) => [language, 'windows-1250']),
  ['tr', 'windows-1254'],
  ['lt', 'windows-1257'],
  ['lv', 'windows-1257'],
])('the countries in the language %s, in %s, are refused', (language, encoding) => {
  expect(() => read(encode(countriesIn(language, encoding).join('\n'), encoding))).toThrow(
    'encoding is unclear',
  );
});

test('a few odd words pass among many, and a word is judged whole wherever a chunk ends', () => {
  // Crosses 'western-spelling ODD_SHARE_MIN', 'western-spelling WORD_LENGTH_MAX'.
  const text = `Martìnez Muñoz Peña Ibáñez Núñez Niño ${'a'.repeat(100)}é`;
  expect(read(encode(text, 'windows-1252'))).toBe(text);
  const transcoder = new Utf8Transcoder(undefined, new Set());
  const chunks = [`España ${' '.repeat(20_000)}Españ`, 'a Espa', 'ña Españ', 'a'];
  const texts = chunks.map((chunk, at) => transcoder.push(encode(chunk, 'windows-1252'), at === 3));
  expect(texts.join('')).toBe(chunks.join(''));
});

test('only so many words are judged', () => {
  lower({ 'western-spelling WORDS_MAX': 1 });
  expect(read(encode('Genève Nìmec', 'windows-1252'))).toBe('Genève Nìmec');
});
