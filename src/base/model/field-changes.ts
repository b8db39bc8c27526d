/** The fields after a change, in which `null` removes a field and `undefined` leaves it as it is. */
export function withFieldChanges<Fields extends object>(fields: Fields | undefined, changes: object): Fields {
  const given = Object.entries(changes).filter(([, value]) => value !== undefined);
  const all = Object.entries({ ...fields, ...Object.fromEntries(given) });
  return Object.fromEntries(all.filter(([, value]) => value !== null)) as Fields;
}
