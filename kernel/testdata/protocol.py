"""The installed kernel, seen by Jupyter's own client and conformance tests."""

import signal
import time
import unittest

import jupyter_kernel_test
import zmq
from jupyter_client.manager import KernelManager
from jupyter_client.session import Session
from jupyter_kernel_test.msgspec_v5 import validate_message

WAIT = 300  # ends a hang; speed is judged by the benchmarks
jupyter_kernel_test.TIMEOUT = WAIT


class Conformance(jupyter_kernel_test.KernelTests):
    kernel_name = "rankbook"
    language_name = "go"
    file_extension = ".go"
    code_hello_world = 'fmt.Println("hello, world")'
    code_stderr = 'fmt.Fprintln(os.Stderr, "oh")'
    completion_samples = [{"text": "strings.ToU", "matches": {"ToUpper", "ToUpperSpecial"}}]
    complete_code_samples = ["1", "x := 1", "func f() {}"]
    incomplete_code_samples = ["for {", "f(1,", "s := `a"]
    invalid_code_samples = ["x := := 1"]
    code_page_something = "strings.Cut?"
    code_generate_error = 'panic("oh")'
    code_execute_result = [{"code": "6*7", "result": "42"}, {"code": '"a" + "b"', "result": "ab"}]
    code_display_data = [{"code": 'Display(display.HTML("<b>a</b>"))', "mime": "text/html"}]
    code_history_pattern = "6?7"
    supported_history_operations = ("tail", "range", "search")
    code_inspect_sample = "fmt.Println"
    code_clear_output = "display.Clear()"

    def execute_helper(self, code, timeout=WAIT, **options):
        """Leaves out the notice of a slow build, which a busy machine brings on."""
        reply, outputs = super().execute_helper(code, timeout, **options)
        display_id = lambda m: m["content"].get("transient", {}).get("display_id", "")
        return reply, [m for m in outputs if not display_id(m).startswith("rankbook-progress-")]


class Lifecycle(unittest.TestCase):
    def start(self, **options):
        self.km = KernelManager(kernel_name="rankbook", **options)
        self.km.start_kernel()
        self.addCleanup(self.km.shutdown_kernel)
        self.kc = self.km.client()
        self.kc.start_channels()
        self.addCleanup(self.kc.stop_channels)
        self.kc.wait_for_ready(timeout=WAIT)

    def reply(self, msg_id):
        while True:
            message = self.kc.get_shell_msg(timeout=WAIT)
            if message["parent_header"]["msg_id"] == msg_id:
                return message["content"]

    def value(self, expression):
        reply = self.reply(self.kc.execute("", silent=True, user_expressions={"v": expression}))
        result = reply["user_expressions"]["v"]
        return result["data"]["text/plain"] if result["status"] == "ok" else result["ename"]

    def spin(self):
        msg_id = self.kc.execute('n := 1\nfmt.Println("spinning")\nfor { n++ }')
        while self.kc.get_iopub_msg(timeout=WAIT)["msg_type"] != "stream":
            pass
        return msg_id

    def test_interrupt_abort_and_restart(self):
        self.start()
        running = self.spin()
        queued = self.kc.execute("n = 0")

        heart = zmq.Context.instance().socket(zmq.REQ)
        self.addCleanup(heart.close, 0)
        heart.connect(f"tcp://{self.km.ip}:{self.km.hb_port}")
        heart.send(b"ping")
        self.assertTrue(heart.poll(WAIT * 1000))
        self.assertEqual(heart.recv(), b"ping")
        self.kc.control_channel.send(self.kc.session.msg("kernel_info_request"))
        validate_message(self.kc.get_control_msg(timeout=WAIT), "kernel_info_reply")
        time.sleep(1)  # nothing tells when the queued request has arrived

        self.km.interrupt_kernel()
        self.assertEqual(self.reply(running)["ename"], "Interrupted")
        self.assertEqual(self.reply(queued)["status"], "aborted")
        self.assertEqual(self.value("n > 1"), "true")

        running = self.spin()
        self.km.signal_kernel(signal.SIGINT)
        self.assertEqual(self.reply(running)["ename"], "Interrupted")

        self.km.restart_kernel()
        self.kc.wait_for_ready(timeout=WAIT)
        self.assertEqual(self.value("n"), "CompileError")

    def test_shutdown_while_a_cell_runs(self):
        self.start(transport="ipc", ip="kernel-ipc")
        self.spin()
        self.kc.shutdown()
        validate_message(self.kc.get_control_msg(timeout=WAIT), "shutdown_reply")
        self.assertEqual(self.km.provisioner.process.wait(WAIT), 0)

    def test_bad_messages_are_refused(self):
        self.start()
        shell = self.kc.shell_channel
        Session(key=b"wrong").send(shell.socket, "execute_request", {"code": "forged := 1"})
        shell.socket.send_multipart([b"<IDS|MSG>", b"{"])
        for kind, content in [("execute_request", {"code": 1}), ("fly_request", {})]:
            message = self.kc.session.msg(kind, content)
            shell.send(message)
            self.assertEqual(self.reply(message["header"]["msg_id"])["ename"], "BadRequest")
        self.assertEqual(self.value("forged"), "CompileError")

    def test_cursor_counts_code_points(self):
        self.start()
        code = 'fmt.Println("😀", strings.ToUpperS)'
        reply = self.reply(self.kc.complete(code, len(code) - 1))
        self.assertEqual(reply["matches"], ["ToUpperSpecial"])
        self.assertEqual(code[reply["cursor_start"] : reply["cursor_end"]], "ToUpperS")
        self.assertEqual(self.reply(self.kc.inspect("", 99))["found"], False)


if __name__ == "__main__":
    unittest.main()
