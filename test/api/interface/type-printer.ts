// Prints a module's exports as the type checker understands them, so that how each is declared makes no difference.
import { SyntaxKind } from 'typescript/ast';
import { API, ModuleKind, ScriptTarget, SymbolFlags, TypeFlags } from 'typescript/sync';

const OPTIONS = {
  strict: true,
  exactOptionalPropertyTypes: true,
  module: ModuleKind.NodeNext,
  target: ScriptTarget.ES2023,
  types: ['node'],
};
const NOMINAL = SymbolFlags.Class | SymbolFlags.Interface;

const indent = (text) => text.replace(/^/gm, '    ');
const block = (lines) => (lines.length === 0 ? '{}' : `{\n${indent(lines.join('\n'))}\n}`);
const angled = (texts) => (texts.length === 0 ? '' : `<${texts.join(', ')}>`);
const isFromPackage = (symbol) => symbol.declarations.some(({ path }) => path.includes('/node_modules/'));

/** Calls `work` with the type checker and the exported symbols, by name, of a `.d.ts` file. */
export function withExports(entry, work) {
  const api = new API();
  try {
    const snapshot = api.createSnapshot({
      createPrograms: [{ rootFiles: [entry], compilerOptions: OPTIONS }],
    });
    const [{ checker }] = snapshot.getProjects();
    const exported = checker
      .getExportsOfModule(checker.getSymbolOfSourceFile(entry))
      .map((each) => [each.name, each.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(each) : each]);
    return work(checker, new Map(exported));
  } finally {
    api.close();
  }
}

/** An exported type, or a package's, is printed by its name. Any other is spelt out, with its members in order. */
class TypePrinter {
  #checker;
  #exportedNames = new Map();

  constructor(checker, exported) {
    this.#checker = checker;
    for (const [name, symbol] of exported) {
      if (!(symbol.flags & SymbolFlags.Type)) continue;
      const type = checker.getDeclaredTypeOfSymbol(symbol);
      if (!type.isIntrinsicType()) this.#exportedNames.set(type.id, name);
    }
  }

  declaration(name, symbol) {
    if (!(symbol.flags & SymbolFlags.Type))
      return `const ${name}: ${this.#print(this.#checker.getTypeOfSymbol(symbol))};`;
    const type = this.#checker.getDeclaredTypeOfSymbol(symbol);
    if (!type.isClassOrInterface()) return `type ${name} = ${this.#spellOut(type)};`;
    const head = name + this.#typeParameters(type.getTypeParameters());
    if (!(symbol.flags & SymbolFlags.Class)) return `interface ${head} ${block(this.#members(type))}`;
    const bases = type.getBaseTypes().map((base) => ` extends ${this.#print(base)}`);
    const statics = this.#checker.getTypeOfSymbol(symbol);
    const members = [
      ...statics.getConstructSignatures().map((each) => `constructor${this.#parameters(each)};`),
      ...statics
        .getProperties()
        .filter((each) => each.name !== 'prototype' && !isFromPackage(each))
        .map((each) => `static ${this.#property(each)}`),
      ...this.#members(type),
    ];
    return `class ${head}${bases.join('')} ${block(members)}`;
  }

  #print(type) {
    const target = type.isTypeReference() ? type.getTarget() : type;
    const name = this.#exportedNames.get(target.id) ?? this.#nameInPackage(type);
    if (name === undefined) return this.#spellOut(type);
    if (!type.isTypeReference()) return name;
    const given = this.#checker.getTypeArguments(type).slice(0, target.getTypeParameters().length);
    return name + angled(given.map((each) => this.#print(each)));
  }

  #nameInPackage(type) {
    const symbol = type.getSymbol();
    if (this.#checker.isArrayType(type) || !(symbol?.flags & NOMINAL) || !isFromPackage(symbol))
      return undefined;
    return this.#checker.getFullyQualifiedName(symbol).replace(/^(".*"\.)?(Stream\.|global\.)?/, '');
  }

  #spellOut(type) {
    if (type.isErrorType()) throw new Error('A public type refers to something that is not declared.');
    if (type.isUnionType()) return this.#union(type.getTypes());
    if (this.#checker.isArrayType(type)) {
      const item = this.#print(this.#checker.getTypeArguments(type)[0]);
      return `${type.getSymbol().name === 'Array' ? '' : 'readonly '}${/^[\w.]+$/.test(item) ? item : `(${item})`}[]`;
    }
    if (type.isTupleType()) {
      const { readonly, elementFlags, fixedLength } = type.getTarget();
      if (elementFlags.some((flags) => flags !== 1))
        throw new Error('Only tuples of one length are printed.');
      const items = this.#checker.getTypeArguments(type).slice(0, fixedLength);
      return `${readonly ? 'readonly ' : ''}[${items.map((item) => this.#print(item)).join(', ')}]`;
    }
    const parts = type.isIntersectionType() ? type.getTypes() : [type];
    if (!parts.every((part) => part.isObjectType())) return this.#checker.typeToString(type);
    const members = this.#members(type);
    const calls = type.getCallSignatures();
    return members.length === 1 && calls.length === 1 ? this.#signature(calls[0], ' =>') : block(members);
  }

  #union(types) {
    if (types.length === 1) return this.#print(types[0]);
    const texts = types
      .map((each) => this.#print(each))
      .map((text) => (text.startsWith('(') ? `(${text})` : text));
    return texts.sort().join(' | ').replace('false | true', 'boolean');
  }

  #members(type) {
    const properties = type.getProperties().toSorted((a, b) => a.name.localeCompare(b.name, 'en'));
    return [
      ...type.getCallSignatures().map((each) => `${this.#signature(each, ':')};`),
      ...type.getConstructSignatures().map((each) => `new ${this.#signature(each, ':')};`),
      ...type
        .getIndexInfos()
        .map(
          ({ isReadonly, keyType, valueType }) =>
            `${isReadonly ? 'readonly ' : ''}[key: ${this.#print(keyType)}]: ${this.#print(valueType)};`,
        ),
      ...properties.map((each) => this.#property(each)),
    ];
  }

  #property(symbol) {
    if (symbol.name.includes('#')) return '#private;';
    const readonly = this.#checker.isReadonlySymbol(symbol) ? 'readonly ' : '';
    const optional = symbol.flags & SymbolFlags.Optional ? '?' : '';
    return `${readonly}${symbol.name}${optional}: ${this.#print(this.#checker.getNonMissingTypeOfSymbol(symbol))};`;
  }

  #signature(signature, arrow) {
    const generics = this.#typeParameters(signature.getTypeParameters());
    return `${generics}${this.#parameters(signature)}${arrow} ${this.#print(signature.getReturnType())}`;
  }

  #parameters(signature) {
    // The node has the parameters as a hover shows them, where `...args` is replaced by what it stands for.
    const { parameters } = this.#checker.signatureToSignatureDeclaration(signature, SyntaxKind.FunctionType);
    const texts = [...parameters].map(({ name, questionToken, dotDotDotToken }, at) => {
      const type = signature.getTypeParameterAtPosition(at);
      if (dotDotDotToken) return `...${name.text}: (${this.#print(type)})[]`;
      if (!questionToken) return `${name.text}: ${this.#print(type)}`;
      const types = type.isUnionType() ? type.getTypes() : [type];
      return `${name.text}?: ${this.#union(types.filter(({ flags }) => !(flags & TypeFlags.Undefined)))}`;
    });
    return `(${texts.join(', ')})`;
  }

  #typeParameters(parameters) {
    const texts = parameters.map((each) => {
      const constraint = this.#checker.getConstraintOfTypeParameter(each);
      const fallback = this.#checker.getDefaultFromTypeParameter(each);
      return (
        this.#print(each) +
        (constraint ? ` extends ${this.#print(constraint)}` : '') +
        (fallback ? ` = ${this.#print(fallback)}` : '')
      );
    });
    return angled(texts);
  }
}

/** A declaration for each export of a `.d.ts` file, by name. Two types are the same if these texts are. */
export function printExports(entry) {
  return withExports(entry, (checker, exported) => {
    const printer = new TypePrinter(checker, exported);
    return new Map([...exported].map(([name, symbol]) => [name, printer.declaration(name, symbol)]));
  });
}
