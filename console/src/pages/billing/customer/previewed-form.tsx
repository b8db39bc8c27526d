import { type ComponentProps, type ReactNode, useState } from 'react';
import { Form, type ReadField } from '../../../ui/controls.js';
import { ConfirmPreview, Dialog } from '../../../ui/dialog.js';
import { type Labels, withLabels } from '../../../ui/fields.js';

/** A change, with its preview. Both are made from the same reading of the form. */
export type Proposal<Shown> = Omit<ComponentProps<typeof ConfirmPreview<Shown>>, 'onClose'>;

interface PreviewedFormProps<Shown> {
  readonly title: string;
  readonly labels: Labels;
  readonly propose: (field: ReadField) => Proposal<Shown>;
  /** The fields. */
  readonly children: ReactNode;
}

/** A button that opens a form. The form leads only to a preview, and leaving that returns to the form. */
export function PreviewedForm<Shown>({
  title,
  labels,
  propose,
  children,
}: PreviewedFormProps<Shown>): ReactNode {
  const [isOpen, setOpen] = useState(false);
  const [proposal, setProposal] = useState<Proposal<Shown>>();
  return (
    <>
      <button type="button" onClick={() => setOpen(true)}>
        {title}
      </button>
      {isOpen && (
        <Dialog title={title} onClose={() => setOpen(false)}>
          <Form className="stack previewed" onSubmit={(field) => setProposal(propose(field))}>
            {children}
            <div className="row end">
              <button type="submit" className="primary">
                Preview
              </button>
            </div>
          </Form>
        </Dialog>
      )}
      {proposal && (
        <ConfirmPreview
          {...proposal}
          preview={(signal) =>
            proposal.preview(signal).catch((error: unknown) => Promise.reject(withLabels(error, labels)))
          }
          change={(shown) => proposal.change(shown).then(() => setOpen(false))}
          onClose={() => setProposal(undefined)}
        />
      )}
    </>
  );
}
