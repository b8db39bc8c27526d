import { X } from 'lucide-react';
import { type ReactNode, useId, useLayoutEffect, useRef, useState } from 'react';
import { useChange, useLoading } from '../api/hooks.js';
import { PREVIEW } from '../api/loading.js';
import { Form, type ReadField } from './controls.js';
import { type Labels, withLabels } from './fields.js';
import { Loaded, Problem } from './states.js';

interface DialogProps {
  readonly title: string;
  readonly onClose: () => void;
  readonly children: ReactNode;
}

export function Dialog({ title, onClose, children }: DialogProps): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    // Closing it, unlike removing it, gives the focus back.
    return () => element?.close();
  }, []);
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <div className="heading">
        <h2>{title}</h2>
        <button type="button" className="quiet" aria-label="Close" onClick={() => dialog.current?.close()}>
          <X aria-hidden />
        </button>
      </div>
      {children}
    </dialog>
  );
}

interface ConfirmProps extends DialogProps {
  readonly verb: string;
  readonly isDangerous: boolean;
  readonly change: () => Promise<unknown>;
}

function Decision({
  verb,
  isDangerous,
  change,
  onClose,
}: Omit<ConfirmProps, 'title' | 'children'>): ReactNode {
  const { run, isBusy, error } = useChange();
  return (
    <>
      <Problem error={error} />
      <div className="row end">
        <button type="button" onClick={onClose}>
          Cancel
        </button>
        <button
          type="button"
          className={isDangerous ? 'danger' : 'primary'}
          disabled={isBusy}
          onClick={() => run(() => change().then(onClose))}
        >
          {verb}
        </button>
      </div>
    </>
  );
}

export function Confirm({ title, children, ...decision }: ConfirmProps): ReactNode {
  return (
    <Dialog title={title} onClose={decision.onClose}>
      {children}
      <Decision {...decision} />
    </Dialog>
  );
}

interface ConfirmPreviewProps<Preview> extends Omit<DialogProps, 'children'> {
  readonly preview: (signal: AbortSignal) => Promise<Preview>;
  readonly verb: (shown: Preview) => string;
  readonly isDangerous: (shown: Preview) => boolean;
  readonly change: (shown: Preview) => Promise<unknown>;
  /** If given, the button first previews again, and goes on only if the screen still shows what would happen. */
  readonly isSame?: (shown: Preview, now: Preview) => boolean;
  readonly children: (shown: Preview) => ReactNode;
}

/** Offers a change only under the server's preview of it, which is fetched anew each time that the dialog opens. */
export function ConfirmPreview<Preview>(props: ConfirmPreviewProps<Preview>): ReactNode {
  const { title, onClose, preview, verb, isDangerous, change, isSame, children } = props;
  const first = useLoading([PREVIEW, useId()], preview);
  const [newer, setNewer] = useState<Preview>();
  async function changeAsShown(shown: Preview): Promise<void> {
    const now = isSame && (await preview(new AbortController().signal));
    if (now !== undefined && !isSame?.(shown, now)) {
      setNewer(now);
      throw new Error('Nothing was saved, because the outcome has changed. Check the new preview above.');
    }
    await change(shown);
  }
  return (
    <Dialog title={title} onClose={onClose}>
      <Loaded of={{ ...first, data: newer ?? first.data }} what="the preview">
        {(shown) => (
          <>
            {children(shown)}
            <Decision
              verb={verb(shown)}
              isDangerous={isDangerous(shown)}
              change={() => changeAsShown(shown)}
              onClose={onClose}
            />
          </>
        )}
      </Loaded>
    </Dialog>
  );
}

/** Asks before an action that cannot be undone. */
export function ConfirmButton(props: Omit<ConfirmProps, 'onClose' | 'isDangerous'>): ReactNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button type="button" className="link" aria-label={props.title} onClick={() => setOpen(true)}>
        {props.verb}
      </button>
      {isOpen && <Confirm {...props} isDangerous onClose={() => setOpen(false)} />}
    </>
  );
}

interface FormDialogProps extends DialogProps {
  readonly verb: string;
  readonly labels: Labels;
  readonly change: (field: ReadField) => Promise<unknown>;
}

/** A form that changes the store, and closes once it has. */
export function FormDialog({ title, verb, labels, change, onClose, children }: FormDialogProps): ReactNode {
  const { run, isBusy, error } = useChange();
  return (
    <Dialog title={title} onClose={onClose}>
      <Form className="stack" onSubmit={(field) => run(() => change(field).then(onClose))}>
        {children}
        <Problem error={withLabels(error, labels)} />
        <div className="row end">
          <button type="button" onClick={onClose}>
            Cancel
          </button>
          <button type="submit" className="primary" disabled={isBusy}>
            {verb}
          </button>
        </div>
      </Form>
    </Dialog>
  );
}
