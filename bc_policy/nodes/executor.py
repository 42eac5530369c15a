"""`executor_node`: the only node that moves the arm, for an operator's twists or for a policy."""

import time

from bc_policy.errors import InputError
from bc_policy.nodes import diagnostics
from bc_policy.nodes.drive import Drive
from bc_policy.nodes.pacing import Every, RateMeter
from bc_policy.nodes.preflight import DRY_RUN_TOPIC, goal_reader
from bc_policy.nodes.runtime import Runtime
from bc_policy.nodes.survey import Survey

_REPORT_PERIOD_S = 0.1
_AUTOSTART_PERIOD_S = 0.01


class Executor:
    """Finds the arm, answers the services, and says what is going on."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._survey = Survey(runtime)
        self._goals = goal_reader(runtime, self._survey)
        self._diagnostics = diagnostics.Diagnostics(runtime)
        self._await_autostart(runtime.settings.autostart)
        self._drive: Drive | None = None
        self._meter, self._said = RateMeter(), ""
        runtime.offer("start", self._start)
        runtime.offer("stop", self._stop)
        runtime.offer("home", self._home)

    def _await_autostart(self, awaited: bool) -> None:
        self._autostart = awaited
        self._reporting = Every(_AUTOSTART_PERIOD_S if awaited else _REPORT_PERIOD_S)

    def run(self) -> None:
        runtime, survey = self._runtime, self._survey
        for now in runtime.ticks(0.005):
            runtime.serve(now)
            if survey.poll(now):
                break
            if self._reporting.due(now):
                self._goals.inlet.match()
                self._report_idle(now)
        else:
            return
        self._drive = drive = Drive(runtime, survey, self._goals)
        outlet = f"{DRY_RUN_TOPIC} only, as a dry run" if runtime.settings.dry_run else survey.topic
        runtime.log.info(
            f"Steering {survey.robot.tip_link}, with {survey.probe.kind} commands on {outlet}."
        )
        runtime.prioritise()
        try:
            for now in runtime.ticks(drive.period, drive.phase):
                drive.tick(now)
                runtime.serve(now)
                if self._reporting.due(now):
                    self._look_around(now, drive)
        finally:
            drive.controller.stop(runtime.ending or "the executor failed")
            drive.finish_stop()

    def _look_around(self, now: float, drive: Drive) -> None:
        drive.senses.match()
        self._survey.poll(now)
        self._meter.note(now, drive.ticks)
        held = drive.controller.reason if drive.controller.running else ""
        said, self._said = self._said, held
        if held:
            if held != said:
                self._runtime.log.warning(
                    f"Stopped: {held}. Steer, or call ~/home; ~/start tries again."
                )
            self._report(now, diagnostics.WARN, f"stopped: {held}")
        elif drive.controller.running:
            self._report(now, diagnostics.OK, f"running: {drive.controller.source}")
        else:
            self._survey.manager.poll()
            self._report_idle(now)

    def _missing(self, now: float) -> list[str]:
        return self._drive.missing(now) if self._drive else self._survey.missing(now)

    def _report_idle(self, now: float) -> None:
        missing, runtime = self._missing(now), self._runtime
        if self._autostart and self._drive and not missing:
            try:
                self._start()
            except InputError as error:
                runtime.log.warning(str(error))
            return
        runtime.say_waiting(missing, f"Ready: {runtime.call_command('start')}")
        level, message = diagnostics.OK, "ready"
        if missing:
            level, message = diagnostics.WARN, f"waiting for {'; '.join(missing)}"
        if self._drive and (controller := self._drive.controller).reason:
            level = diagnostics.ERROR if controller.faulted else level
            message = f"stopped: {controller.reason}; {message}"
        self._report(now, level, message)

    def _report(self, now: float, level: bytes, message: str) -> None:
        tip_link = self._survey.robot.tip_link if self._drive else ""
        self._diagnostics.report(
            now,
            level,
            message,
            rate=round(self._meter.rate),
            reason=self._drive.controller.reason if self._drive else "",
            tip_link=tip_link,
            state_topic=self._survey.states.topic,
        )

    def _found_drive(self) -> Drive:
        if self._drive is None:
            raise InputError(
                f"Not started. Waiting for {'; '.join(self._missing(time.monotonic()))}."
            )
        return self._drive

    def _start(self) -> str:
        drive = self._found_drive()
        note = drive.begin(drive.controller.start)
        self._await_autostart(False)
        self._said = ""
        if drive.controller.reason:
            doing = f"Holding still: {drive.controller.reason}. Open it, or call ~/home."
        elif self._survey.policy:
            doing = "Running the policy."
        elif leader := drive.senses.leader:
            doing = f"Following {leader.topic}, and slowly closing any gap to its pose."
        else:
            doing = f"Following {drive.senses.twists.inlet.topic}."
        message = " ".join(filter(None, [doing, note, *self._survey.warnings()]))
        self._runtime.log.info(message)
        return message

    def _stop(self) -> str:
        self._await_autostart(False)
        if self._drive:
            self._drive.controller.stop("~/stop was called")
        return "Stopped."

    def _home(self) -> str:
        drive = self._found_drive()
        if drive.controller.faulted or not drive.controller.ever_started:
            raise InputError("Nothing moves before ~/start, or after a fault until the next one.")
        return f"Going to the start pose. {drive.begin(drive.controller.go_home)}".strip()


def run(runtime: Runtime) -> None:
    Executor(runtime).run()
