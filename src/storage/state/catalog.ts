/**
 * Which parts there are, and where each namespace's days are in them. A catalog never changes: an edit makes
 * a new one that shares the rest, so it costs what it changes, and a reader needs neither lock nor copy.
 */
import { bytesIn, type Part, rawBytesIn, rowsIn, type Section } from '../parts/part.js';
import { type DraftMap, emptyMap, type SortedMap } from './sorted-map.js';
import { SYSTEM_NAMESPACES } from './system-namespaces.js';

/** What one namespace has in parts. */
export interface NamespaceParts {
  /** The sections with rows of each day. One that has several days is listed under each of them. */
  readonly days: SortedMap<number, readonly Section[]>;
  readonly parts: number;
  readonly rows: number;
  readonly bytes: number;
}

export interface Catalog {
  readonly parts: SortedMap<string, Part>;
  /** Those of `parts` that hold several namespaces. */
  readonly sharedParts: SortedMap<string, Part>;
  readonly holdings: SortedMap<number, NamespaceParts>;
  /** The size of all the parts' files. */
  readonly bytes: number;
  /** The raw size of the rows that are still read from shared parts outside any layer. */
  readonly sharedRawBytes: number;
}

export type SectionId = readonly [partKey: string, namespaceId: number];

export const EMPTY_CATALOG: Catalog = {
  parts: emptyMap(),
  sharedParts: emptyMap(),
  holdings: emptyMap(),
  bytes: 0,
  sharedRawBytes: 0,
};
const EMPTY_HOLDING: NamespaceParts = { days: emptyMap(), parts: 0, rows: 0, bytes: 0 };

export function namespacePartsOf(catalog: Catalog, namespaceId: number): NamespaceParts {
  return catalog.holdings.get(namespaceId) ?? EMPTY_HOLDING;
}

/** The number of parts that hold tenants' rows. A system namespace shares no part, so its count can be subtracted. */
export function tenantParts(catalog: Catalog): number {
  return SYSTEM_NAMESPACES.reduce(
    (parts, { id }) => parts - namespacePartsOf(catalog, id).parts,
    catalog.parts.size,
  );
}

/** Each section once, in the order of their first days. */
export function* sectionsOf(holding: NamespaceParts): Generator<Section> {
  for (const [day, sections] of holding.days.entries()) {
    for (const section of sections) if (section.slices[0]?.day === day) yield section;
  }
}

export const idOfSection = ({ file, namespaceId }: Section): SectionId => [file.key, namespaceId];

export function hasSection({ parts }: Catalog, [key, namespaceId]: SectionId): boolean {
  const sections = parts.get(key)?.sections ?? [];
  // A binary search, since a merge asks for each of a shared part's sections.
  let low = 0;
  let high = sections.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((sections[middle] as Section).namespaceId < namespaceId) low = middle + 1;
    else high = middle;
  }
  return sections[low]?.namespaceId === namespaceId;
}

/** Undefined if the edit is stale: something that it removes is gone, or something that it adds is there. */
export function editCatalog(
  catalog: Catalog,
  removed: readonly SectionId[],
  added: readonly Part[],
): Catalog | undefined {
  const draft = new CatalogDraft(catalog);
  const removedByPart = new Map<string, Set<number>>();
  for (const [key, id] of removed)
    removedByPart.set(key, (removedByPart.get(key) ?? new Set<number>()).add(id));
  for (const [key, ids] of removedByPart) if (!draft.removeSections(key, ids)) return undefined;
  for (const part of added) if (!draft.addPart(part)) return undefined;
  return draft.finish();
}

interface HoldingDraft {
  readonly days: DraftMap<number, readonly Section[]>;
  parts: number;
  rows: number;
  bytes: number;
}

export class CatalogDraft {
  readonly #original: Catalog;
  readonly #parts: DraftMap<string, Part>;
  readonly #sharedParts: DraftMap<string, Part>;
  readonly #holdings = new Map<number, HoldingDraft>();
  #bytes: number;
  #sharedRawBytes: number;

  constructor(original: Catalog) {
    this.#bytes = original.bytes;
    this.#sharedRawBytes = original.sharedRawBytes;
    this.#original = original;
    this.#parts = original.parts.clone();
    this.#sharedParts = original.sharedParts.clone();
  }

  addPart(part: Part): boolean {
    if (this.#parts.has(part.file.key)) return false;
    this.#put(part);
    this.#bytes += part.file.bytes;
    for (const section of part.sections) {
      const { days } = this.#count(section, 1);
      for (const { day } of section.slices) days.set(day, days.get(day)?.concat(section) ?? [section]);
    }
    return true;
  }

  removeSections(key: string, namespaceIds: ReadonlySet<number>): boolean {
    const part = this.#parts.get(key);
    const going = part?.sections.filter((section) => namespaceIds.has(section.namespaceId)) ?? [];
    if (part === undefined || going.length !== namespaceIds.size) return false;
    this.#put({
      file: part.file,
      sections: part.sections.filter((section) => !namespaceIds.has(section.namespaceId)),
    });
    if (going.length === part.sections.length) this.#bytes -= part.file.bytes;
    for (const section of going) {
      const { days } = this.#count(section, -1);
      for (const { day } of section.slices) {
        const rest = (days.get(day) ?? []).filter((other) => other !== section);
        if (rest.length > 0) days.set(day, rest);
        else days.delete(day);
      }
    }
    return true;
  }

  finish(): Catalog {
    const holdings = this.#original.holdings.clone();
    for (const [id, holding] of this.#holdings) {
      if (holding.parts > 0) holdings.set(id, holding);
      else holdings.delete(id);
    }
    return {
      parts: this.#parts,
      sharedParts: this.#sharedParts,
      holdings,
      bytes: this.#bytes,
      sharedRawBytes: this.#sharedRawBytes,
    };
  }

  #put(part: Part): void {
    for (const map of part.file.isShared ? [this.#parts, this.#sharedParts] : [this.#parts]) {
      if (part.sections.length > 0) map.set(part.file.key, part);
      else map.delete(part.file.key);
    }
  }

  #count(section: Section, sign: 1 | -1): HoldingDraft {
    let holding = this.#holdings.get(section.namespaceId);
    if (holding === undefined) {
      const original = namespacePartsOf(this.#original, section.namespaceId);
      holding = { ...original, days: original.days.clone() };
      this.#holdings.set(section.namespaceId, holding);
    }
    if (section.file.isShared && section.file.layer === undefined)
      this.#sharedRawBytes += sign * rawBytesIn(section);
    holding.parts += sign;
    holding.rows += sign * rowsIn(section);
    holding.bytes += sign * bytesIn(section);
    return holding;
  }
}
