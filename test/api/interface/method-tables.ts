// The tables of methods in docs/library.md. The table of operations gives each method's summary and route, and the
// type checker gives its parameters.
import { SyntaxKind } from 'typescript/ast';
import { TypeFlags } from 'typescript/sync';
import { NAMED_OPERATIONS } from '../../../src/api/operations.js';
import { withExports } from './type-printer.js';

const MARKER = '<!-- The rest of this page is made from the table of operations, by `npm run snapshots`. -->';
/** An argument with more fields than this is shown by its name. */
const FIELDS_SHOWN_MAX = 5;

/** In the page's order. A method goes under the heading with the longest folder that holds its declaration. */
const HEADINGS = {
  '[Namespaces](events.md), [columns](columns.md) and [views](views.md)': [
    'db/namespaces',
    'api/columns',
    'db/views',
  ],
  '[Queries under way](sql.md)': ['db/query'],
  '[Tokens](tenants.md#tokens)': ['db/access'],
  '[Retention and erasure](retention.md)': ['features/retention'],
  '[Attached tables](attach.md)': ['features/attach'],
  '[Configuration](billing.md#apply)': ['api/apply'],
  '[Meters](meters.md) and [voids](voids.md)': ['features/billing/meters', 'features/billing/voids'],
  '[Customers](customers.md), [credit](credit.md) and [balances](balances.md)': [
    'features/billing/customers',
    'features/billing/credit',
    'features/billing/balances',
  ],
  '[Plans](plans.md), [statements](statements.md) and [the daily job](billing.md#the-daily-job)': [
    'features/billing',
  ],
  '[Billing reports](billing-reports.md)': ['features/billing/reports'],
  '[Stripe](stripe.md)': ['features/billing/stripe'],
  '[Alerts](alerts.md) and [webhooks](webhooks.md)': ['features/alerts', 'features/webhooks'],
  '[Backups and maintenance](durability.md)': ['db/maintenance'],
  '[Monitoring](monitoring.md)': ['features/monitoring'],
};

function findHeading({ name, declarations: [{ path }] }) {
  const [found] = Object.entries(HEADINGS)
    .flatMap(([heading, folders]) => folders.map((folder) => ({ heading, folder })))
    .filter(({ folder }) => path.includes(`/dist/${folder}/`))
    .sort((a, b) => b.folder.length - a.folder.length);
  if (found === undefined) throw new Error(`Add the folder of ${name}, ${path}, to HEADINGS.`);
  return found.heading;
}

function describeParameter({ name, questionToken }, type) {
  const types = (type.isUnionType() ? type.getTypes() : [type]).filter(
    ({ flags }) => !(flags & TypeFlags.Undefined),
  );
  const fields = types.length === 1 && types[0].isObjectType() ? types[0].getProperties() : [];
  const isSpeltOut = fields.length > 0 && fields.length <= FIELDS_SHOWN_MAX;
  const text = isSpeltOut ? `{ ${fields.map((field) => field.name).join(', ')} }` : name.text;
  return questionToken ? `${text}?` : text;
}

function describeCall(checker, method) {
  const [signature] = checker.getTypeOfSymbol(method).getCallSignatures();
  const { parameters } = checker.signatureToSignatureDeclaration(signature, SyntaxKind.FunctionType);
  const texts = [...parameters].map((each, at) =>
    describeParameter(each, signature.getTypeParameterAtPosition(at)),
  );
  return `${method.name}(${texts.join(', ')})`;
}

/** The page with its tables made anew, and the names of all the store's methods. `entry` is the library's `.d.ts` file. */
export function updateMethodTables(page, entry) {
  return withExports(entry, (checker, exported) => {
    const methods = checker.getDeclaredTypeOfSymbol(exported.get('Tallyhouse')).getProperties();
    const rows = new Map(Object.keys(HEADINGS).map((heading) => [heading, []]));
    for (const [name, { summary, route, only }] of NAMED_OPERATIONS) {
      if (only === 'route') continue;
      const method = methods.find((each) => each.name === name);
      rows
        .get(findHeading(method))
        .push(`| \`${describeCall(checker, method)}\` | ${summary} | \`${route}\` |`);
    }
    const tables = [...rows].map(([heading, lines]) =>
      [`### ${heading}`, '', '| Method | Does | Route |', '|---|---|---|', ...lines].join('\n'),
    );
    return {
      page: `${[page.split(MARKER)[0] + MARKER, ...tables].join('\n\n')}\n`,
      names: methods.map(({ name }) => name),
    };
  });
}
