import { createRoot } from 'react-dom/client';
import { guardAddress } from './address.js';
import { App } from './app.js';
import { followTheme } from './ui/theme.js';
import './styles/theme.css';
import './styles/layout.css';
import './styles/controls.css';
import './styles/table.css';
import './styles/graphs.css';
import './styles/editor.css';

guardAddress();
followTheme();
createRoot(document.getElementById('root') as HTMLElement).render(<App />);
